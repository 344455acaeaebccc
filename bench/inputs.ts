/** What the benchmarks work on: real receipts from DOCHOP_DATA, and models that are made once and then cached. */
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { cacheFolder } from "#lib/cache.js";
import { type Example, readExamples } from "#lib/derive/examples.js";
import { renderPrompt, renderTrace } from "#lib/derive/trace.js";
import { train } from "#lib/index.js";
import { type Job, python } from "./job.ts";

export const smolVlm = "HuggingFaceTB/SmolVLM-500M-Instruct";
/** Seven of SmolVLM's tiles for an upright receipt, and about as many tokens in Qwen3.5. */
export const maxPixels = 1_600_000;

export function dataFile(...names: string[]): string {
  if (!process.env.DOCHOP_DATA) throw new Error("Set DOCHOP_DATA to the folder that docs/performance.md describes.");
  return join(process.env.DOCHOP_DATA, ...names);
}

/** The first receipts of the training split, each with all its fields. */
export async function receipts(count: number): Promise<Example[][]> {
  const examples = await readExamples(dataFile("receipts/pairs.jsonl"), { split: "train" });
  const pages = [...new Set(examples.map(({ images }) => images[0]))].slice(0, count);
  return pages.map((page) => examples.filter(({ images }) => images[0] === page));
}

/** One field of each. */
export async function firstFields(count: number): Promise<Example[]> {
  return (await receipts(count)).flatMap((fields) => fields.slice(0, 1));
}

export function labelled(example: Example): Job["examples"][number] & { completion: string } {
  return { image: example.images[0] ?? "", prompt: renderPrompt(example.field), completion: renderTrace(example) };
}

/** Three epochs of SFT on the receipts: enough to write traces, and not so much that a group's samples all agree. */
export async function coldStart(): Promise<string> {
  if (process.env.DOCHOP_COLD_START) return process.env.DOCHOP_COLD_START;
  console.error("Training the cold start, unless it is cached.");
  const data = dataFile("receipts/pairs.jsonl");
  return (await train({ stage: "sft", model: smolVlm, data, epochs: 3, out: cacheFolder("bench-cold-start") })).adapter;
}

/** Qwen3.5-0.8B's published config and processor, with random weights. */
export function randomQwen(): string {
  const folder = cacheFolder("qwen3.5-0.8b-random");
  const args = ["test/reference/random_checkpoint.py", dataFile("models/qwen3.5-0.8b"), "--out", folder];
  if (!existsSync(folder)) execFileSync(python, args, { stdio: ["ignore", process.stderr, process.stderr] });
  return folder;
}
