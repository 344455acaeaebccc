/** Training within a stated memory. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { call } from "../../lib/engine/engine.ts";
import { loadModel, MemoryError, train } from "../../lib/index.ts";
import { fixture, temporaryFolder } from "../models/helpers.ts";
import { relativeGap } from "../support.ts";

// Long enough that a step's tensors are of the size that is counted.
const examples = Array.from({ length: 4 }, (_, index) => ({
  messages: [
    { role: "user", content: `${index}?` },
    { role: "assistant", content: `${index} + 7 = 9, `.repeat(45) },
  ],
}));
const options = { stage: "sft", model: fixture("qwen3.5"), device: "cpu", dtype: "fp32", examples, steps: 2 };

async function run(changes) {
  const { out, adapter } = await train({ ...options, out: temporaryFolder(), ...changes });
  await using model = await loadModel({ adapter, device: "cpu" });
  const metrics = readFileSync(join(out, "metrics.jsonl"), "utf8").trim().split("\n").map(JSON.parse);
  return { metrics, weights: await model.adapter.read("weights") };
}

test("running out of memory retries in smaller micro-batches, with the same gradient", async () => {
  const roomy = await run({});
  const notes = [];
  // As if another program had taken half of it, which no plan can know.
  await call("limitMemory", { device: "cpu", bytes: roomy.metrics[1].tensorBytes / 2 });
  const tight = await run({ onProgress: ({ note }) => notes.push(note) }).finally(() =>
    call("limitMemory", { device: "cpu" }),
  );

  expect(notes).toContainEqual(expect.stringMatching(/^Out of memory. Going on in micro-batches of \d+ tokens/));
  expect(tight.metrics[1].tensorBytes).toBeLessThanOrEqual(roomy.metrics[1].tensorBytes / 2);
  expect(tight.metrics[0].gradientNorm / roomy.metrics[0].gradientNorm).toBeCloseTo(1, 4);
  expect(relativeGap(tight.weights, roomy.weights)).toBeLessThan(1e-3);
});

test("what cannot fit is refused before the first step, and a cap ends with its run", async () => {
  await expect(run({ memory: 0.2 })).rejects.toThrow(MemoryError);
  const capped = await run({ memory: 0.26 });
  expect(capped.metrics[1].tensorBytes).toBeLessThanOrEqual(0.01 * 2 ** 30);
  expect((await run({})).metrics[1].tensorBytes).toBeGreaterThan(0.01 * 2 ** 30);
});
