import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { doctor, loadModel, train } from "../../lib/index.ts";
import { fixture, temporaryFolder } from "../models/helpers.ts";

const user = (text, image) => ({
  role: "user",
  content: [...(image ? [{ type: "image", image: join(fixture("images"), image) }] : []), { type: "text", text }],
});
const assistant = (content) => ({ role: "assistant", content });
const examples = ["Total?", "Largest?", "Count?"].map((question) => ({
  messages: [user(question, "tall.png")],
  chosen: [assistant("Zoom in."), user("Here it is.", "wide.png"), assistant("12.50")],
  rejected: [assistant("Zoom out."), user("Here it is.", "small.png"), assistant("None.")],
}));
const options = (changes) => ({
  stage: "dpo",
  model: fixture("qwen3-vl"),
  maxPixels: 8000,
  out: temporaryFolder(),
  examples,
  epochs: 4,
  promptsPerStep: 2,
  rank: 4,
  learningRate: 0.003,
  ...changes,
});
const metricsOf = ({ out }) => readFileSync(join(out, "metrics.jsonl"), "utf8").trim().split("\n").map(JSON.parse);

test.each(["qwen3-vl", "qwen3.5"])(
  "on %s, the margin is that of the assistant's turns against the starting model",
  async (name) => {
    const settings = options({ model: fixture(name), dtype: "fp32", promptsPerStep: 3, decay: "none", warmup: 0 });
    const { adapter } = await train(settings);
    const longer = { ...settings, out: temporaryFolder(), epochs: 5 };
    await train(longer);
    const metrics = metricsOf(longer);
    expect(metrics[0].loss).toBeCloseTo(Math.LN2, 5);
    expect(metrics[4].preferred).toBe(1);

    await using model = await loadModel({ adapter, dtype: "fp32" });
    const score = async (scorer, messages) => (await scorer.logprobs(messages)).flat().reduce((a, b) => a + b);
    await using base = await loadModel({ model: fixture(name), dtype: "fp32", maxPixels: 8000 });
    const gain = async (messages) => (await score(model, messages)) - (await score(base, messages));
    let margin = 0;
    for (const { messages, chosen, rejected } of examples)
      margin += (0.1 * ((await gain([...messages, ...chosen])) - (await gain([...messages, ...rejected])))) / 3;
    expect(metrics[4].margin).toBeCloseTo(margin, 3);
  },
);

test("a pair's common prefix is computed once", async () => {
  const settings = options({ examples: examples.slice(0, 1), epochs: 1 });
  await train(settings);
  await using model = await loadModel({ model: settings.model, maxPixels: 8000 });
  const { messages, chosen, rejected } = examples[0];
  const [a, b] = await Promise.all([chosen, rejected].map((rest) => model.prepareTurns([...messages, ...rest])));
  const length = ([, last]) => last.tokens.length + last.completion.length;
  expect(metricsOf(settings)[0].tokens).toBeLessThan(length(a) + length(b) - a[0].tokens.length);
});

test("a stopped run resumes to the very same bytes", async () => {
  const [whole, broken] = [options(), options()];
  await train(whole);
  for (const steps of [1, 2]) {
    const controller = new AbortController();
    let taken = 0;
    const onProgress = ({ detail }) => detail && ++taken === steps && controller.abort(new Error("stop"));
    await expect(train({ ...broken, signal: controller.signal, onProgress })).rejects.toThrow("stop");
  }
  await train(broken);
  const [a, b] = [whole, broken].map(({ out }) => readFileSync(join(out, "adapter/adapter_model.safetensors")));
  expect(a.equals(b)).toBe(true);
});

test("an example without both sides is refused", async () => {
  const lopsided = [examples[0], { ...examples[1], rejected: undefined }];
  await expect(train(options({ examples: lopsided }))).rejects.toThrow("Example 2: DPO needs a chosen and a rejected");
});

test("Qwen3-VL-8B's DPO on trajectories of 8,192 tokens is planned within 24 GiB", async () => {
  const shape = { stage: "dpo", promptTokens: 700, maxTokens: 8192 - 700, promptsPerStep: 16 };
  const { plan } = await doctor({ model: "Qwen/Qwen3-VL-8B-Instruct", memory: 24, ...shape });
  expect(plan).toMatchObject({ fits: true, update: { tokens: 8192, checkpointing: true } });
});
