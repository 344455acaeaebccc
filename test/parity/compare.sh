#!/usr/bin/env bash
# Compares dochop with transformers, PEFT and TRL on any checkpoint:
#   npm run compare -- MODEL [--image FILE] [--max-pixels N] [--adapter DIR]
# DOCHOP_PYTHON names a Python that has test/reference/requirements.txt. With --adapter, PEFT loads that adapter.
set -euo pipefail
export DOCHOP_MODEL=${1:?name a hub id or a folder}
DOCHOP_RECORDING=$(mktemp -d)
export DOCHOP_RECORDING
trap 'rm -rf "$DOCHOP_RECORDING"' EXIT

record() { "${DOCHOP_PYTHON:-python3}" test/reference/record.py "$@"; }
record "$@" --out "$DOCHOP_RECORDING"
record "$@" --out "$DOCHOP_RECORDING/bf16" --dtype bfloat16 --forward-only
npx vitest run test/parity/real.test.ts --reporter verbose --testTimeout 0 --hookTimeout 0
