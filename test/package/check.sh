#!/usr/bin/env bash
# Installs dochop into an empty project, from a tarball's path or a git URL, and uses it there on real weights.
set -euo pipefail
typescript=$(realpath "$(dirname "$0")/../../node_modules/.bin/tsc")
checks=$(realpath "$(dirname "$0")/../check-real-run.mjs")
project=$(mktemp -d)
trap 'rm -rf "$project"' EXIT
cd "$project"
echo '{"private": true, "type": "module"}' >package.json
npm install --no-audit --no-fund "$1" zod@4 @types/node@26
test ! -e node_modules/tesseract.js
cp node_modules/dochop/examples/*.mjs .
"$typescript" --noEmit --strict --checkJs --module nodenext --target esnext --lib esnext,dom --types node ./*.mjs

model=HuggingFaceTB/SmolVLM-256M-Instruct
npx dochop doctor --model "$model"
npx dochop synth --simple --count 6 --out data
npx dochop train --stage grpo --model "$model" --data data/pairs.jsonl --max-pixels 262144 \
  --prompts-per-step 2 --cold-start-steps 16 --steps 2 --out run
node "$checks" run
npx dochop eval --adapter run --data data/pairs.jsonl

node extract.mjs run "$(find data -name '*.png' -o -name '*.jpg' | sort | sed -n 1p)"
node reward.mjs 2
npx dochop synth --kind long --count 1 --out reports
node ask.mjs "$(find reports -name '*.pdf')" "Which branch is the largest?" "$model"
node --input-type=module -e '
  import assert from "node:assert";
  const server = await (await import("dochop")).serve({ adapter: "run", port: 0 });
  for (const path of ["", "main.js", "preact.js"]) assert((await fetch(`${server.url}/${path}`)).ok);
  await server[Symbol.asyncDispose]();'
if [ "${DOCHOP_CUDA:-}" = ON ]; then
  node -e 'assert(require("./node_modules/dochop/build/cmake/Release/dochop.node").describe({}).cudaKernels)'
fi
