/** What the engine does to save time changes no token and no gradient. */
import { join } from "node:path";
import * as fc from "fast-check";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { call } from "../../lib/engine/engine.ts";
import { loadModel } from "../../lib/index.ts";
import { fixture } from "../models/helpers.ts";
import { groupsOf, readRecording } from "../parity/suite.ts";
import { batching, families, largestGap, plainSoftmax, relativeGap } from "../support.ts";

describe.each(families)("%s", (name) => {
  const folder = join(fixture(name), "recorded");
  let model;
  let groups;
  let policy;
  let distribution;

  beforeAll(async () => {
    model = await loadModel({ model: fixture(name), adapter: join(folder, "adapter"), dtype: "fp32", maxPixels: 8000 });
    groups = await groupsOf(model, readRecording(folder), model.adapter);
    policy = model.policy({});
    distribution = { ...plainSoftmax, temperature: 0.4, banned: model.processor.bannedTokens };
  });
  afterAll(() => model[Symbol.asyncDispose]());

  const generate = (requests, changes = {}) =>
    call("generate", {
      ...policy,
      requests,
      distribution,
      maxTokens: 30,
      stopTokens: model.processor.stopTokens,
      pauseTokens: [],
      resume: () => [],
      drafting: true,
      merging: true,
      ...changes,
    });
  const requestsFor = (seed, samples) =>
    groups.map(({ prompt }, index) => ({ prompt, samples, key: [seed, index], hints: [] }));
  const tokensOf = (results) => results.map((samples) => samples.map(({ tokens }) => tokens));
  const grpo = (changes) => ({
    kind: "grpo",
    distribution,
    denominator: "dapo",
    maxTokens: 30,
    klWeight: 0,
    clipLow: 0.2,
    clipHigh: 0.2,
    maskTruncated: false,
    ...changes,
  });
  async function gradient(someGroups, loss, changes = {}) {
    const result = await call("backpropagate", {
      ...policy,
      groups: someGroups,
      loss,
      batching: { ...batching, ...changes },
    });
    return { ...result, values: await model.adapter.read("gradient") };
  }

  test.each(["sft", "grpo"])(
    "the %s gradient is the same shared, unshared, in micro-batches and checkpointed",
    async (kind) => {
      const loss = kind === "sft" ? { kind } : grpo();
      const dropout = kind === "sft" ? 0.2 : 0;
      const unshared = await gradient(groups, loss, { dropout, tokens: 1 });
      const lengths = groups.flatMap(({ prompt, rollouts }) =>
        rollouts.map(({ tokens }) => prompt.tokens.length + tokens.length - 1),
      );
      expect(unshared.rows).toBe(lengths.reduce((a, b) => a + b));

      for (const changes of [{}, { tokens: 200 }, { checkpointing: true }, { checkpointing: true, stretch: 3 }]) {
        const shared = await gradient(groups, loss, { dropout, ...changes });
        expect(shared.rows).toBeLessThan(unshared.rows * 0.7);
        expect(relativeGap(shared.values, unshared.values)).toBeLessThan(1e-4);
      }
    },
  );

  test("a page that has to be split is split no further for following another", async () => {
    const page = (first, length, samples) => ({
      prompt: { tokens: Array(length).fill(first), images: [] },
      rollouts: Array.from({ length: samples }, (_, sample) => ({ tokens: Array(11).fill(50 + sample) })),
    });
    const rowsOf = async (...pages) => (await gradient(pages, { kind: "sft" }, { tokens: 100 })).rows;
    const [small, large] = [page(40, 10, 1), page(41, 60, 10)];
    expect(await rowsOf(large)).toBe(2 * 60 + 10 * 10);
    expect(await rowsOf(small, large)).toBe((await rowsOf(small)) + (await rowsOf(large)));
  });

  test("a conversation is computed once, however long, in whatever order its turns come", async () => {
    // Its picture comes after the first turn, and each turn continues the last one's reply.
    const conversation = (opening, { tokens, images }) => {
      const turns = [{ prompt: { tokens: [opening, 41, 42], images: [] }, rollouts: [{ tokens: [43, 44] }] }];
      for (const next of [tokens, [45], [46, 47]]) {
        const { prompt, rollouts } = turns.at(-1);
        turns.push({ prompt: { tokens: [...prompt.tokens, ...rollouts[0].tokens, ...next], images }, rollouts });
      }
      return turns;
    };
    const both = [conversation(40, groups[0].prompt), conversation(48, groups[0].prompt)];
    const length = both[0].at(-1).prompt.tokens.length + 1;
    const whole = await gradient(both.flat(), { kind: "sft" });

    const property = async (turns, tokens) => {
      const { rows, values } = await gradient(turns, { kind: "sft" }, { tokens });
      expect(rows).toBe(2 * length);
      expect(relativeGap(values, whole.values)).toBeLessThan(1e-4);
    };
    const orders = fc.shuffledSubarray(both.flat(), { minLength: 8 });
    await fc.assert(fc.property(orders, fc.integer({ min: 1, max: 3 * length }), property), { seed: 1, numRuns: 6 });
  });

  test("a seed gives the same tokens with drafting and merging on or off, at any batch size", async () => {
    const property = async (seed, samples) => {
      const requests = requestsFor(seed, samples);
      const plain = tokensOf(await generate(requests, { drafting: false, merging: false }));
      expect(tokensOf(await generate(requests))).toEqual(plain);
      const limits = { sequences: samples, rows: samples + 1, cacheTokens: 50 };
      expect(tokensOf(await generate(requests, { limits }))).toEqual(plain);
      for (const [index, request] of requests.entries()) {
        // A hint that is right at first, and then wrong, makes the engine accept drafts and roll them back.
        const hint = plain[index][0].map((token, position) => (position % 7 === 6 ? 5 : token));
        expect(tokensOf(await generate([{ ...request, samples: 1, hints: [hint] }]))).toEqual([
          plain[index].slice(0, 1),
        ]);
      }
    };
    await fc.assert(fc.property(fc.nat(), fc.constantFrom(1, 3, 20), property), { seed: 1, numRuns: 4 });
  });

  test.each([{}, { topK: 5 }, { topP: 0.8 }])(
    "the trainer scores the distribution that was sampled, with %j",
    async (limits) => {
      const limited = { ...distribution, temperature: 1.3, ...limits };
      // Every third token or so pauses, and is given two more.
      const pauseTokens = Array.from({ length: 100 }, (_, index) => 3 * index);
      const results = await generate(requestsFor(0, 3), { distribution: limited, pauseTokens, resume: () => [40, 41] });
      const sampled = results.map((rollouts, index) => ({ prompt: groups[index].prompt, rollouts }));
      const { logprobs } = await call("score", { ...policy, groups: sampled, distribution: limited, batching });

      const all = results.flat();
      expect(
        largestGap(
          logprobs,
          all.map((each) => each.logprobs),
        ),
      ).toBeLessThan(1e-3);
      expect(all.some(({ given }) => given.length > 0)).toBe(true);
      for (const { tokens, given, logprobs: chosen, finish } of all) {
        expect(chosen.length + given.length).toBe(tokens.length);
        expect(tokens.filter((token) => limited.banned.includes(token))).toEqual([]);
        expect(finish).toBe(model.processor.stopTokens.includes(tokens.at(-1)) ? "stop" : "length");
      }
    },
  );

  test("a flat group costs no backward pass, but stays in the denominator", async () => {
    const flat = { ...groups[1], rollouts: groups[1].rollouts.map((each) => ({ ...each, reward: 0.1 })) };
    const alone = await gradient([groups[0]], grpo({ denominator: "grpo" }));
    const both = await gradient([groups[0], flat], grpo({ denominator: "grpo" }));
    expect(both.rows).toBe(alone.rows);
    expect(
      relativeGap(
        both.values,
        alone.values.map((value) => value / 2),
      ),
    ).toBeLessThan(1e-5);
    expect((await gradient([flat], grpo())).rows).toBe(0);
  });

  test("an update changes the sampler, and leaves the base weights alone", async () => {
    await using adapter = await model.adapter.copy();
    const greedy = async (handle) =>
      (
        await generate(requestsFor(0, 1), { adapter: handle, distribution: { ...distribution, temperature: 0 } })
      ).flat();
    const base = await greedy(undefined);
    const wanted = groups[0].rollouts[1];
    expect((await greedy(adapter.handle))[0].tokens).not.toEqual(wanted.tokens);

    const lesson = {
      model: model.handle,
      adapter: adapter.handle,
      groups: [{ ...groups[0], rollouts: [wanted] }],
      loss: { kind: "sft" },
      batching,
    };
    for (let number = 1; number <= 80; number++) {
      await call("backpropagate", lesson);
      const step = {
        number,
        learningRate: 0.01,
        beta1: 0.9,
        beta2: 0.999,
        epsilon: 1e-8,
        weightDecay: 0,
        maxGradientNorm: 1,
      };
      await call("step", { adapter: adapter.handle, step });
    }
    expect((await greedy(adapter.handle))[0].tokens).toEqual(wanted.tokens);
    expect(await greedy(undefined)).toEqual(base);
  });
});
