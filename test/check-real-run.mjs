// CI's check of a short run on real weights: the cold start learns, and GRPO's trainer agrees with its sampler.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

const lines = readFileSync(`${process.argv[2]}/metrics.jsonl`, "utf8").trim().split("\n");
const [sft, grpo] = ["sft", "grpo"].map((stage) =>
  lines.map((line) => JSON.parse(line)).filter((each) => each.stage === stage),
);
assert(sft.at(-1).loss < sft[0].loss / 2, `the loss went from ${sft[0].loss} to ${sft.at(-1).loss}`);
assert(
  grpo.some(({ gradientNorm }) => gradientNorm > 0),
  "GRPO had no gradient",
);
for (const { logprobGap = 0 } of grpo) assert(logprobGap < 0.05, `the sampler and the trainer differ by ${logprobGap}`);
