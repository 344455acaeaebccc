/** A loaded model as its users meet it: overlapping calls, aborts, disposal and bad input. */
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { call } from "../../lib/engine/engine.ts";
import { DochopError, EngineError, InputError, loadModel, ModelError } from "../../lib/index.ts";
import { openCheckpoint } from "../../lib/models/checkpoint.ts";
import { copyOf, fixture } from "../models/helpers.ts";
import { batching, largestGap, plainSoftmax } from "../support.ts";

const load = (name = "smolvlm", options = {}) =>
  loadModel({ model: fixture(name), dtype: "fp32", maxPixels: 8000, ...options });
const about = (text) => [
  { type: "image", image: join(fixture("images"), "tall.png") },
  { type: "text", text },
];

test("overlapping calls with different adapters give what each gives alone", async () => {
  await using model = await load();
  await using first = await model.loadAdapter(join(fixture("smolvlm"), "recorded/adapter"));
  await using second = await model.loadAdapter(join(fixture("smolvlm"), "recorded/vision-adapter"));
  const calls = [null, first, second].flatMap((adapter) =>
    [0, 1].map(
      (temperature) => async () =>
        (await model.generate(about("Total?"), { adapter, temperature, maxTokens: 20 })).tokens,
    ),
  );
  const alone = [];
  for (const each of calls) alone.push(await each());
  expect(new Set(alone.map(String)).size).toBe(calls.length);
  expect(await Promise.all(calls.map((each) => each()))).toEqual(alone);
});

test("logprobs() scores each assistant turn, and embed() gives unit vectors that batching leaves alone", async () => {
  await using model = await load("qwen3-vl");
  const exchange = (content) => [
    { role: "user", content },
    { role: "assistant", content: "12.50" },
  ];
  const turns = await model.logprobs([...exchange(about("Total?")), ...exchange("Again?")]);
  expect(turns).toHaveLength(2);
  expect(largestGap(turns[0], (await model.logprobs(exchange(about("Total?"))))[0])).toBeLessThan(1e-4);

  const vectors = await model.embed(["a query", about("a page")]);
  expect(vectors.map((vector) => Math.hypot(...vector))).toEqual([expect.closeTo(1), expect.closeTo(1)]);
  expect(largestGap(vectors[1], (await model.embed([about("a page")]))[0])).toBeLessThan(1e-5);
});

test("an abort ends one call with its reason, and spares the others", async () => {
  await using model = await load();
  const expected = await model.generate("Hello", { maxTokens: 40 });
  const controller = new AbortController();
  const assistant = {
    after: model.processor.decode([expected.tokens.find((id) => /^[a-z]$/.test(model.processor.decode([id])))]),
    append: () => controller.abort(new Error("enough")) ?? "",
  };
  const [aborted, spared] = await Promise.allSettled([
    model.generate("Hello", { maxTokens: 900, assistant, signal: controller.signal }),
    model.generate("Hello", { maxTokens: 40 }),
  ]);
  expect(aborted.reason.message).toBe("enough");
  expect(spared.value.tokens).toEqual(expected.tokens);
});

test("a disposed model says so", async () => {
  const model = await load();
  await model[Symbol.asyncDispose]();
  await expect(model.generate("Hello")).rejects.toThrow(new EngineError("the model has been disposed"));
});

test("the process can exit while the engine computes", () => {
  const script = `
    const { loadModel } = await import("dochop");
    const model = await loadModel({ model: ${JSON.stringify(fixture("qwen3.5"))} });
    model.generateAll(["Hello"], { samples: 500, temperature: 1, maxTokens: 900 });
    setTimeout(() => { console.log("leaving"); process.exit(0); }, 100);`;
  expect(execFileSync(process.execPath, ["--input-type=module", "-e", script], { encoding: "utf8" })).toBe("leaving\n");
});

test("a prompt that cannot fit is refused, never cut", async () => {
  await using model = await load();
  await expect(model.generate(about("7 ".repeat(5000)))).rejects.toThrow(/do not fit the \d+ positions/);
});

test("a GPU that is not there is an error, not the CPU", async () => {
  await expect(load("llama", { device: "cuda:63" })).rejects.toThrow(InputError);
});

test("a missing, misshapen or unexplained tensor is named", async () => {
  const { spec, tensors } = await openCheckpoint(fixture("llama"));
  const loadWith = (changed) => call("loadModel", { spec, tensors: changed, device: "cpu", dtype: "bf16" });
  const [first, ...rest] = tensors;
  await expect(loadWith(rest)).rejects.toThrow(new ModelError(`the checkpoint lacks ${first.name}`));
  await expect(loadWith([...tensors, { ...first, name: "extra.weight" }])).rejects.toThrow(
    /does not explain, such as extra.weight/,
  );
  await expect(loadWith([{ ...first, offset: 1e9 }, ...rest])).rejects.toThrow(/too short/);
  const wider = copyOf("llama", { "config.json": { intermediate_size: 999 } });
  await expect(loadModel({ model: wider })).rejects.toThrow(
    /gate_proj.weight has shape .* but the config implies \[999/,
  );
});

test("no list of tokens crashes the engine", async () => {
  await using model = await load();
  const [{ images }] = await model.load([await model.prepare(about(""))]);
  const token = fc.oneof(
    { weight: 9, arbitrary: fc.nat(200) },
    fc.integer(),
    fc.constant(model.checkpoint.spec.tower.imageToken),
  );
  const tokens = fc.array(token, { maxLength: 4 });
  const outcomes = new Set();
  const property = async (prompt, completion, given, withImage) => {
    const groups = [
      { prompt: { tokens: prompt, images: withImage ? images : [] }, rollouts: [{ tokens: completion, given }] },
    ];
    const outcome = await call("score", { model: model.handle, groups, distribution: plainSoftmax, batching }).catch(
      (error) => error,
    );
    outcomes.add(outcome.constructor);
    if (!(outcome instanceof DochopError)) expect(outcome.logprobs[0].every(Number.isFinite)).toBe(true);
  };
  await fc.assert(
    fc.property(tokens, tokens, fc.array(fc.integer({ min: -1, max: 4 }), { maxLength: 2 }), fc.boolean(), property),
    { seed: 1, numRuns: 400 },
  );
  expect(outcomes).toContain(Object);
  expect(outcomes).toContain(InputError);
});
