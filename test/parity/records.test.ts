/**
 * Files that the `datasets` library wrote, against what TRL's trainers made of them (test/reference/records.py).
 * For another model, run that script, and name the model in DOCHOP_MODEL and its output in DOCHOP_RECORDS.
 */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { call } from "../../lib/engine/engine.ts";
import { loadModel, train } from "../../lib/index.ts";
import { recordsOf } from "../../lib/records/files.ts";
import { exampleOf } from "../../lib/records/trl.ts";
import { Items } from "../../lib/train/items.ts";
import { groupsOf } from "../../lib/train/sft.ts";
import { fixture, temporaryFolder } from "../models/helpers.ts";
import { batching, plainSoftmax } from "../support.ts";
import { gradientGaps } from "./suite.ts";

const { DOCHOP_MODEL, DOCHOP_RECORDS } = process.env;
const cases = DOCHOP_RECORDS
  ? [{ source: DOCHOP_MODEL, folder: DOCHOP_RECORDS, maxPixels: 512 * 512 }]
  : ["smolvlm", "qwen3"].map((name) => ({
      source: fixture(name),
      folder: join(fixture(name), "records"),
      maxPixels: 8000,
    }));
const total = (values) => values.reduce((a, b) => a + b);

describe.each(cases)("$source", ({ source, folder, maxPixels }) => {
  const settings = { model: source, adapter: join(folder, "adapter"), dtype: "fp32", maxPixels };
  const expected = Object.entries(JSON.parse(readFileSync(join(folder, "expected.json"), "utf8")));

  async function itemsOf(model, file) {
    const examples = [];
    for await (const { value, source } of recordsOf([join(folder, file)]))
      examples.push(exampleOf(value(), source, folder));
    const items = new Items(model.adapter, { examples, wholeTurns: true });
    return items.load((await items.survey({})).entries);
  }

  test.each(expected)("%s has TRL's tokens, and trains", async (file, { stage, sequences }) => {
    await using model = await loadModel(settings);
    const ours = (await itemsOf(model, file))
      .flatMap(({ turns, rejected, question }) => (stage === "grpo" ? question : [...turns, ...rejected]))
      // Given `messages`, TRL by default learns the prompt too.
      .map(({ tokens, completion = [] }) => ({
        tokens: [...tokens, ...completion],
        learnt: completion.length + (file.startsWith("messages") ? tokens.length : 0),
      }));
    expect(ours).toHaveLength(sequences.length);
    expect(ours).toEqual(expect.arrayContaining(sequences));

    const sampling = stage === "grpo" && {
      maxTokens: 4,
      groupSize: 2,
      reward: (text, { solution }) => text.length - solution.length,
    };
    const run = { ...settings, ...sampling, stage, data: join(folder, file), steps: 1, out: temporaryFolder() };
    expect((await train(run)).steps).toBe(1);
  });

  const preferences = expected.filter(([, { stage }]) => stage === "dpo");
  // With one token a micro-batch, each pair spans two.
  describe.each([2048, 1])("in micro-batches of %d", (tokens) => {
    test.for(preferences)("DPO's loss and gradient on %s are TRL's", async ([file, { loss }], { annotate }) => {
      await using model = await loadModel(settings);
      const { adapter } = model;
      const turns = (await itemsOf(model, file)).flatMap((item) => [...item.turns, ...item.rejected]);
      const lesson = { groups: await groupsOf(turns, { adapter }), batching: { ...batching, tokens } };
      const base = (await call("score", { model: model.handle, ...lesson, distribution: plainSoftmax })).logprobs.map(
        total,
      );
      const pairs = [0, 2].map((i) => ({ chosen: [i], rejected: [i + 1], reference: base[i] - base[i + 1] }));
      const result = await call("backpropagate", {
        ...model.policy({}),
        ...lesson,
        loss: { kind: "dpo", beta: 0.1, pairs },
      });

      const gap = Math.max(...(await gradientGaps(adapter, join(folder, `gradients-${file}.safetensors`))));
      await annotate(
        `loss ${result.loss} against ${loss}; largest relative difference of a tensor ${gap.toExponential(1)}`,
      );
      expect(Math.abs(loss - Math.LN2)).toBeGreaterThan(1e-3);
      expect(result.loss).toBeCloseTo(loss, 4);
      expect(gap).toBeLessThan(1e-3);
    });
  });
});
