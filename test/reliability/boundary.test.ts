/** The addon, called wrongly: each call gives a result or an exception. A crash would end this file's process. FUZZ sets the number of runs. */
import { setTimeout } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { call, callNow } from "../../lib/engine/engine.ts";
import { DochopError } from "../../lib/errors.ts";
import { Adapter } from "../../lib/models/adapter.ts";
import { loadModel } from "../../lib/models/model.ts";
import { fixture } from "../models/helpers.ts";
import { batching, plainSoftmax } from "../support.ts";

const numRuns = Number(process.env.FUZZ ?? 600);

/** A right argument for each function. */
async function setUp(family) {
  const model = await loadModel({ model: fixture(family), maxPixels: 1024 });
  const adapter = await Adapter.create(model, { rank: 2, alpha: 2, vision: false, seed: 0 });
  const [{ tokens, images, pictures }] = await model.load([
    await model.prepare([{ type: "image", image: `${fixture("images")}/tall.png` }]),
  ]);
  const [prompt, policy] = [
    { tokens, images },
    { model: model.handle, adapter: adapter.handle },
  ];
  const distribution = { ...plainSoftmax, topK: 5, topP: 0.9, banned: [7] };
  const rollouts = [0, 1].map((reward) => ({
    tokens: [3, 4 + reward],
    given: [0],
    reward,
    old: [-1],
    reference: [-1],
    finish: "stop",
  }));
  const scoring = { ...policy, groups: [{ prompt, rollouts }], batching: { ...batching, stretch: 1, dropoutKey: [1] } };
  const grpo = {
    kind: "grpo",
    distribution: plainSoftmax,
    denominator: "dr_grpo",
    maxTokens: 4,
    klWeight: 0.1,
    clipLow: 0.2,
    clipHigh: 0.2,
    maskTruncated: false,
  };
  const pixels = { width: 4, height: 2, data: new Uint8Array(24) };
  const plan = { filter: pictures[0].filter, steps: pictures[0].steps };
  const { spec, tensors } = model.checkpoint;
  const calls = [
    [
      "generate",
      {
        ...policy,
        requests: [{ prompt, samples: 2, key: [1], hints: [[3, 4]], openings: [[3], [4, 5]], keep: 2 }],
        distribution,
        limits: { sequences: 4, rows: 8, cacheTokens: 64 },
        maxTokens: 4,
        stopTokens: [2],
        pauseTokens: [3],
        resume: () => [5],
        watch() {},
        drafting: true,
        merging: true,
      },
    ],
    ["score", { ...scoring, distribution }],
    ...[{ kind: "sft" }, grpo, { kind: "dpo", beta: 0.1, pairs: [{ chosen: [0], rejected: [1], reference: 0 }] }].map(
      (loss) => ["backpropagate", { ...scoring, loss }],
    ),
    ["embed", { ...policy, prompts: [prompt] }],
    ["resize", { pixels, plan }],
    ["createImage", { model: model.handle, pixels, plan, forAdaptedTower: false }],
    [
      "createAdapter",
      { model: model.handle, targets: [{ module: adapter.layers[0].name, rank: 2, scale: 1 }], seed: 0 },
    ],
    ["writeAdapter", { adapter: adapter.handle, tensor: "weights", values: await adapter.read("weights") }],
    [
      "mergeTensor",
      {
        adapter: adapter.handle,
        module: adapter.layers[0].name,
        tensor: tensors.find(({ name }) => name === `${adapter.layers[0].name}.weight`),
        dtype: "F32",
      },
    ],
    ["loadModel", { spec, tensors, device: "cpu", dtype: "bf16" }],
  ];
  return { model, adapter, calls };
}

/** What is made is also used. */
async function attempt(name, argument, signal) {
  if (name === "createImage") return call("encodeImages", { images: [callNow(name, argument)] }, signal);
  const result = await call(name, argument, signal);
  if (name !== "loadModel") return result;
  const groups = [{ prompt: { tokens: [3, 4], images: [] }, rollouts: [{ tokens: [5] }] }];
  return call("score", { model: result.handle, groups, distribution: plainSoftmax, batching }).finally(() =>
    call("disposeModel", { model: result.handle }),
  );
}

const isPlain = (value) => Array.isArray(value) || value?.constructor === Object;
/** Of a long list, only the first few items. */
const pathsIn = (value) =>
  isPlain(value)
    ? Object.keys(value)
        .slice(0, Array.isArray(value) ? 2 : undefined)
        .flatMap((key) => [[key], ...pathsIn(value[key]).map((path) => [key, ...path])])
    : [];
const changed = (value, [key, ...rest], change) =>
  Object.assign(Array.isArray(value) ? [...value] : { ...value }, {
    [key]: rest.length > 0 ? changed(value[key], rest, change) : change(value[key]),
  });

test.each(["qwen3.5", "smolvlm", "internvl"])(
  "one wrong value in a call to %s",
  async (family) => {
    const { model, calls } = await setUp(family);
    await using _ = model;
    for (const [name, argument] of calls) await attempt(name, argument);
    const shifted = (by) => (value) => (typeof value === "number" ? value + by : null);
    const nearby = [
      shifted(1),
      shifted(-1),
      (value) => (Array.isArray(value) ? [...value, ...value] : typeof value === "number" && 2 * value),
    ];
    const others = [
      0,
      -1,
      1,
      2 ** 31,
      2 ** 32 + 3,
      2 ** 53,
      -(2 ** 53),
      0.5,
      Number.NaN,
      Number.POSITIVE_INFINITY,
      undefined,
      "",
      [],
      new Float32Array(1),
      model.handle,
    ];
    const changes = [...nearby, ...others.map((other) => () => other)];
    const cases = calls.flatMap(([name, argument]) =>
      pathsIn(argument).flatMap((path) => changes.map((change, index) => ({ name, argument, path, change, index }))),
    );
    const shuffles = fc.shuffledSubarray(cases, { minLength: Math.min(numRuns, cases.length) });
    const chosen = (await fc.sample(shuffles, { seed: 1, numRuns: 1 }))[0].slice(0, numRuns);
    let refused = 0;
    for (const { name, argument, path, change, index } of chosen) {
      // A huge limit on tokens is no mistake, so such a call is cut short.
      const signal = AbortSignal.timeout(2000);
      const error = await attempt(name, changed(argument, path, change), signal).then(
        () => undefined,
        (thrown) => thrown,
      );
      refused += Number(error instanceof DochopError);
      if (error && error !== signal.reason) expect(error, `${name} ${path} ${index}`).toBeInstanceOf(DochopError);
    }
    expect(refused).toBeGreaterThan(chosen.length / 2);
    for (const [name, argument] of calls) await attempt(name, argument);
  },
  600_000,
);

test("a picture is not resized to a size that would take hours", async () => {
  const plan = { filter: "bicubic", steps: [{ width: 2 ** 31, height: 1, from: "original", view: true }] };
  await expect(call("resize", { pixels: { width: 1, height: 1, data: new Uint8Array(3) }, plan })).rejects.toThrow(
    "width cannot be",
  );
});

test("overlapping calls all end, whenever they are aborted or their model is disposed of", async () => {
  const events = fc.array(
    fc.record({ what: fc.nat(13), wait: fc.nat(3), abortsAfter: fc.option(fc.nat(5), { freq: 2 }) }),
    { minLength: 6, maxLength: 16 },
  );
  const property = async (all) => {
    const { model, adapter, calls } = await setUp("qwen3.5");
    const pending = [];
    for (const { what, wait, abortsAfter } of all) {
      const signal = abortsAfter === null ? undefined : AbortSignal.timeout(abortsAfter);
      const work =
        what < calls.length ? attempt(...calls[what], signal) : [model, adapter][what % 2][Symbol.asyncDispose]();
      pending.push(
        work.then(
          () => true,
          (error) => error instanceof DochopError || error === signal?.reason || error,
        ),
      );
      if (wait > 0) await setTimeout(wait);
    }
    expect(await Promise.all(pending)).toEqual(pending.map(() => true));
    await model[Symbol.asyncDispose]();
    await expect(attempt(...calls[0])).rejects.toThrow("has been disposed");
  };
  await fc.assert(fc.property(events, property), { seed: 1, numRuns: Math.ceil(numRuns / 30) });
}, 600_000);
