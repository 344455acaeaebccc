/** What an agent's turns need of the engine: replies with given openings, and a prefix that stays computed. */
import { join } from "node:path";
import * as fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { call } from "../../lib/engine/engine.ts";
import { loadModel } from "../../lib/index.ts";
import { sample } from "../../lib/models/sample.ts";
import { seeded } from "../derive/support.ts";
import { fixture } from "../models/helpers.ts";
import { largestGap } from "../support.ts";

describe.each(["smolvlm", "qwen3.5"])("%s", (name) => {
  let model;
  beforeAll(async () => {
    model = await loadModel({ model: fixture(name), adapter: join(fixture(name), "recorded/adapter"), dtype: "fp32" });
  });
  afterAll(() => model[Symbol.asyncDispose]());

  const token = fc.integer({ min: 40, max: 46 });
  const generate = async (tokens, request, options) =>
    (await sample(model, [{ prompt: { tokens, images: [] }, key: [1], ...request }], { maxTokens: 8, ...options }))[0];

  test("every reply starts with an opening, and one that ends in a stop token is whole", async () => {
    const [stop] = model.processor.stopTokens;
    const opening = fc
      .tuple(fc.array(token, { minLength: 1, maxLength: 4 }), fc.boolean())
      .map(([tokens, whole]) => (whole ? [...tokens, stop] : tokens));
    await fc.assert(
      fc.property(fc.array(opening, { minLength: 1, maxLength: 6 }), async (openings) => {
        for (const { tokens, logprobs, given } of await generate(
          [50, 51],
          { openings, hints: [[60, 61, 62]] },
          { samples: 4, temperature: 2 },
        )) {
          expect(openings).toContainEqual(expect.toSatisfy((each) => each.every((id, at) => tokens[at] === id)));
          expect(logprobs.length + given.length).toBe(tokens.length);
        }
      }),
      { ...seeded, numRuns: 30 },
    );
  });

  test("among openings, the model's own preference decides", async () => {
    const [free] = await generate([50, 51], {});
    const [bound] = await generate([50, 51], { openings: [[41], [free.tokens[0]], [42]] });
    expect(bound.tokens).toEqual(free.tokens);
  });

  test("a kept prefix changes no reply, however conversations branch", async () => {
    const turn = fc.tuple(fc.nat(), fc.array(token, { minLength: 2, maxLength: 20 }), fc.integer({ min: 1, max: 3 }));
    await fc.assert(
      fc.property(fc.array(turn, { minLength: 30, maxLength: 40 }), async (turns) => {
        const [prefixes, kept] = [[[50]], []];
        for (const [parent, more, tail] of turns) {
          const tokens = [...prefixes[parent % prefixes.length], ...more];
          prefixes.push(tokens.slice(0, -tail));
          kept.push([tokens, (await generate(tokens, { keep: tokens.length - tail }))[0]]);
        }
        // Any other call makes the engine forget.
        await call("takePeak", { device: "cpu" });
        for (const [tokens, reply] of kept) {
          const [fresh] = await generate(tokens, {});
          expect(reply.tokens).toEqual(fresh.tokens);
          expect(largestGap(reply.logprobs, fresh.logprobs)).toBeLessThan(1e-3);
        }
      }),
      { ...seeded, numRuns: 3 },
    );
  });

  test("nothing that was kept outlives a change of the adapter", async () => {
    const tokens = [50, 51, 52, 53, 54, 55];
    await generate(tokens, { keep: 5 });
    const values = (await model.adapter.read("weights")).fill(0);
    await call("writeAdapter", { adapter: model.adapter.handle, tensor: "weights", values });
    const [[changed], [base]] = [await generate(tokens, {}), await generate(tokens, {}, { adapter: null })];
    expect(largestGap(changed.logprobs, base.logprobs)).toBeLessThan(1e-5);
  });
});
