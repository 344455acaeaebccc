/** Evaluating during training, and what shows it: the best adapter, TensorBoard's files and the report. */
import { appendFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { PbfReader } from "pbf";
import { expect, test } from "vitest";
import { evaluate, report, train } from "../../lib/index.ts";
import { toJsonLines } from "../../lib/json-lines.ts";
import { folderWith } from "../derive/support.ts";
import { pdfOf } from "../documents/support.ts";
import { fixture } from "../models/helpers.ts";
import { markup, visit } from "./browser.ts";

const weightsOf = (folder) => readFileSync(join(folder, "adapter_model.safetensors"));
const linesOf = (file) => readFileSync(file, "utf8").trim().split("\n").map(JSON.parse);

/** The task's accuracy follows from the weights alone, as a real one's does. */
function task(out, more = {}) {
  const messages = [
    { role: "user", content: "Hi" },
    { role: "assistant", content: "Hello" },
  ];
  const evaluate = async (model) => -Math.abs((await model.logprobs(messages))[0][0] - (more.aim ?? 0));
  const { aim, ...settings } = more;
  return {
    stage: "sft",
    model: fixture("llama"),
    examples: [{ messages }],
    evaluate,
    learningRate: 1e-3,
    decay: "none",
    steps: 6,
    evalSteps: 2,
    out,
    ...settings,
  };
}

test("the best adapter is kept, in a broken run as in a whole one", async () => {
  const short = await train(task(await folderWith(), { steps: 4 }));
  const aim = short.accuracy.after;
  const whole = await train(task(await folderWith(), { aim }));
  expect(whole.best).toMatchObject({ stage: "sft", step: 4, accuracy: expect.closeTo(0) });
  expect(weightsOf(whole.best.adapter)).toEqual(weightsOf(short.adapter));

  const [out, stop] = [await folderWith(), new AbortController()];
  const onProgress = ({ done, task }) => task === "sft" && done === 4 && stop.abort(new Error("stop"));
  await expect(train(task(out, { aim, signal: stop.signal, onProgress }))).rejects.toThrow("stop");
  const resumed = await train(task(out, { aim }));
  expect(weightsOf(resumed.best.adapter)).toEqual(weightsOf(short.adapter));
  expect(linesOf(join(out, "accuracy.jsonl"))).toEqual(linesOf(join(whole.out, "accuracy.jsonl")));
  expect(linesOf(join(out, "accuracy.jsonl")).map(({ step }) => step)).toEqual([0, 2, 4, 6]);
  await expect(train({ ...task(out), evaluate: undefined })).rejects.toThrow("needs held-out data");
});

test("TensorBoard's file has each step's loss", async () => {
  const { out } = await train(task(await folderWith()));
  const folder = join(out, "tensorboard", "sft");
  const bytes = readFileSync(join(folder, readdirSync(folder)[0]));
  const losses = [];
  const readValue = (tag, value, pbf) =>
    Object.assign(value, tag === 1 ? { name: pbf.readString() } : { number: pbf.readFloat() });
  const readSummary = (_, values, pbf) => values.push(pbf.readMessage(readValue, {}));
  for (let at = 0; at < bytes.length; at += 16 + bytes.readUInt32LE(at)) {
    const event = new PbfReader(bytes.subarray(at + 12, at + 12 + bytes.readUInt32LE(at)));
    const values = event.readFields((tag, all, pbf) => tag === 5 && pbf.readMessage(readSummary, all), []);
    losses.push(...values.filter(({ name }) => name === "loss").map(({ number }) => number));
  }
  expect(losses).toEqual(linesOf(join(out, "metrics.jsonl")).map(({ loss }) => Math.fround(loss)));
});

test("the report shows runs side by side, and markup as text", async () => {
  const folder = await folderWith({ "a.pdf": pdfOf([[20, 20, 500, 700]]) });
  const data = join(folder, "pairs.jsonl");
  const example = (split) => ({
    id: markup + split,
    image: "a.pdf",
    field: { key: markup, description: "x" },
    plan: "x",
    kind: markup,
    evidence: ["1"],
    formula: "sum",
    split,
  });
  writeFileSync(data, toJsonLines(["train", "validation"].map(example)));
  const common = { data, model: fixture("smolvlm"), maxPixels: 1024, steps: 2, maxTokens: 8 };
  const runs = [join(folder, markup), join(folder, "grpo")];
  await train({ ...common, stage: "sft", evalSteps: 1, out: runs[0] });
  await train({ ...common, stage: "grpo", coldStartSteps: 1, out: runs[1] });
  await evaluate({ data, split: "validation", adapter: runs[1], maxTokens: 8, out: join(runs[1], "test.json") });
  await expect(train({ ...common, stage: "sft", evalSplit: "train" })).rejects.toThrow("not held out");
  appendFileSync(join(runs[1], "metrics.jsonl"), '{"stage":"gr');

  await expect(report(runs, { out: data })).rejects.toThrow("is no report");
  const { out } = await report(runs, { out: join(folder, "report.html") });
  const { page, faults } = await visit(pathToFileURL(out).href);
  expect(await page.locator("figcaption").allTextContents()).toEqual(
    expect.arrayContaining([
      "Held-out accuracy, %",
      "Loss",
      "Reward: grounding",
      "Tokens in a sample",
      "Tokens a second",
      "Tensors' peak, GiB",
    ]),
  );
  expect(await page.locator("h3").allTextContents()).toEqual(Array(2).fill(expect.stringContaining(markup)));
  expect(
    await page
      .getByAltText("Page 1")
      .first()
      .evaluate((image) => image.naturalHeight),
  ).toBe(900);
  expect([await page.locator("img[onerror]").count(), faults]).toEqual([0, []]);
});
