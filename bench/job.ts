/** A piece of training that dochop and TRL are both given, each in a process of its own. */
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** bench/peers/trl_step.py documents the fields. */
export interface Job {
  stage: "grpo" | "sft" | "dpo";
  model: string;
  adapter?: string;
  /** The CPU by default. */
  device?: "cuda";
  /** In GiB. It caps a card. */
  memory?: number;
  maxPixels: number;
  examples: { image: string; prompt: string; completion?: string; rejected?: string }[];
  steps: number;
  promptsPerStep: number;
  groupSize?: number;
  maxTokens?: number;
  fixedLength?: boolean;

  /** dochop's alone: whether a page's features are kept from step to step. */
  keepFeatures?: boolean;
}

export interface Timing {
  stepSeconds: number[];
  promptTokens: number[];
  completionTokens: number[];
  flatGroups: number[];
  peakBytes: number;
  /** dochop's alone. */
  phases?: Record<string, number>[];
  plannedBytes?: number;
}

/** It must have test/reference/requirements.txt. */
export const python = process.env.DOCHOP_PYTHON ?? "python3";

/** Without these, glibc hands every large tensor back to the system, and PyTorch is a quarter slower. */
export const keepMemory = { MALLOC_MMAP_MAX_: "0", MALLOC_TRIM_THRESHOLD_: String(2 ** 40) };

interface RunOptions {
  env?: Record<string, string>;
  /** In milliseconds. */
  timeout?: number;
}

/** Runs a program, and reads its last line of output as JSON. */
export function runForJson<T>(program: string, args: string[], { env, timeout }: RunOptions = {}): T {
  const output = execFileSync(program, args, {
    encoding: "utf8",
    timeout,
    killSignal: "SIGKILL",
    env: { ...process.env, ...env },
    stdio: ["ignore", "pipe", "inherit"],
  });
  return JSON.parse(output.trim().split("\n").at(-1) ?? "");
}

export function timeDochop(job: Job, options?: RunOptions): Timing {
  return runForJson(process.execPath, [join(import.meta.dirname, "train-step.js"), JSON.stringify(job)], options);
}

export function timeTrl(
  { keepFeatures, ...job }: Job,
  { timeout, unsloth }: RunOptions & { unsloth?: boolean } = {},
): Timing {
  const folder = mkdtempSync(join(tmpdir(), "dochop-bench-"));
  try {
    const microBatch = Number(process.env.DOCHOP_TRL_MICRO_BATCH) || undefined;
    writeFileSync(join(folder, "job.json"), JSON.stringify({ ...job, microBatch }));
    return runForJson(python, [`bench/peers/${unsloth ? "unsloth" : "trl"}_step.py`, join(folder, "job.json")], {
      env: keepMemory,
      timeout,
    });
  } finally {
    rmSync(folder, { recursive: true });
  }
}
