/** `agreement.js DEVICE`: trains a tiny model of each family there, and fails if a step differs from the CPU's in fp32. */
import { mkdtempDisposable } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { readJsonLines } from "#lib/json-lines.js";
import type { Message } from "#lib/models/chat.js";
import type { StepMetrics } from "#lib/train/metrics.js";
import { METRICS } from "#lib/train/run-folder.js";
import { type TrainOptions, trainTask } from "#lib/train/train.js";

const [device] = process.argv.slice(2);
const fixtures = "test/fixtures/models";
const families = ["smolvlm", "qwen3.5", "qwen3-vl", "internvl"];
/** In bf16, rounding changes which tokens are drawn, so GRPO cannot be compared. */
const trials = [
  { stage: "sft", dtypes: ["fp32", "bf16"] },
  { stage: "dpo", dtypes: ["fp32"] },
  { stage: "grpo", dtypes: ["fp32"] },
] as const;
const tolerances = { fp32: 1e-3, bf16: 0.05 };

const reply = (content: string) => [{ role: "assistant" as const, content }];
const examples = ["tall.png", "wide.png"].flatMap((name) =>
  ["Sum?", "Largest?"].map((text) => {
    const image = join(fixtures, "images", name);
    const question: Message<string> = {
      role: "user",
      content: [
        { type: "image", image },
        { type: "text", text },
      ],
    };
    return { messages: [question], chosen: reply("1 + 2 = 3"), rejected: reply("12.50") };
  }),
);

/** A step's gradient depends on all that came before it: the samples, the backward pass and the earlier updates. */
async function gradientNorms(options: TrainOptions): Promise<number[]> {
  await using out = await mkdtempDisposable(join(tmpdir(), "dochop-bench-"));
  const sizes = { maxPixels: 8000, steps: 3, promptsPerStep: 2, groupSize: 4, maxTokens: 12, rank: 8 };
  const cold = options.stage === "sft" ? { loraDropout: 0.1 } : { coldStartSteps: 1 };
  const reward = (completion: string) => completion.replace(/[^a-m]/g, "").length;
  await trainTask({ examples, reward }, { ...sizes, ...cold, learningRate: 1e-3, out: out.path, ...options });
  return readJsonLines(join(out.path, METRICS), (line) => (line as StepMetrics).gradientNorm);
}

for (const family of families) {
  for (const { stage, dtypes } of trials) {
    const model = join(fixtures, family);
    const expected = await gradientNorms({ model, stage, device: "cpu", dtype: "fp32" });
    for (const dtype of dtypes) {
      const actual = await gradientNorms({ model, stage, device, dtype });
      const gap = Math.max(...expected.map((norm, step) => Math.abs((actual[step] ?? Number.NaN) / norm - 1)));
      console.log(`${family}, ${stage} in ${dtype}: off by ${gap.toExponential(1)} over ${expected.length} steps`);
      if (!(gap <= tolerances[dtype])) process.exitCode = 1;
    }
  }
}
