/** Compares a model with what test/reference/record.py recorded from transformers, PEFT and TRL. */
import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { readImage } from "../../lib/documents/image.ts";
import { call } from "../../lib/engine/engine.ts";
import { loadModel } from "../../lib/index.ts";
import { readFloats } from "../../lib/models/safetensors.ts";
import { batching, largestGap, plainSoftmax, relativeGap } from "../support.ts";

export function readRecording(folder) {
  const text = readFileSync(join(folder, "expected.json"), "utf8");
  return JSON.parse(text, (key, value) => (key === "image" ? resolve(folder, value) : value));
}

/** A group for each recorded case, with its completions and rewards. */
export async function groupsOf(model, recording, adapter = null) {
  const prepared = await Promise.all(recording.cases.map(({ messages }) => model.prepare(messages, { adapter })));
  return (await model.load(prepared, { adapter })).map((prompt, index) => {
    const { completions, rewards } = recording.cases[index];
    const rollouts = completions.map((tokens, i) => ({
      tokens,
      reward: rewards[i],
      finish: recording.stopTokens.includes(tokens.at(-1)) ? "stop" : "length",
    }));
    return { prompt, rollouts };
  });
}

export async function logprobsOf(model, recording, adapter = null) {
  const groups = await groupsOf(model, recording, adapter);
  return (await call("score", { ...model.policy({ adapter }), groups, distribution: plainSoftmax, batching })).logprobs;
}

/** The relative difference of each of the adapter's tensors from a recorded gradient. */
export async function gradientGaps(adapter, file) {
  const { tensors } = await readFloats(file);
  const expected = new Map(tensors.map((tensor) => [tensor.name, tensor.data]));
  const gaps = adapter
    .split(await adapter.read("gradient"))
    .flatMap(({ module, a, b }) => [
      relativeGap(a.data, expected.get(`base_model.model.${module}.lora_A.weight`)),
      relativeGap(b.data, expected.get(`base_model.model.${module}.lora_B.weight`)),
    ]);
  expect(gaps).toHaveLength(tensors.length);
  return gaps;
}

export function compareWithRecording(source, folder) {
  const recording = readRecording(folder);
  const recorded = (key) => recording.cases.flatMap((each) => each[key]);
  const adapters = {};
  let model;

  beforeAll(async () => {
    model = await loadModel({ model: source, dtype: "fp32", maxPixels: recording.maxPixels ?? undefined });
    for (const name of ["adapter", "vision-adapter"].filter((each) => existsSync(join(folder, each)))) {
      adapters[name] = await model.loadAdapter(join(folder, name));
    }
  });
  afterAll(() => model?.[Symbol.asyncDispose]());

  test("prompts have the same tokens and pixels", async () => {
    for (const { messages, prompt, pixelsSha256 } of recording.cases) {
      const { tokens, pictures } = await model.prepare(messages);
      expect(tokens).toEqual(prompt);
      const resized = pictures.map(async (plan) => call("resize", { pixels: await readImage(plan.source), plan }));
      const digests = (await Promise.all(resized)).map((bytes) => createHash("sha256").update(bytes).digest("hex"));
      expect(digests).toEqual(pixelsSha256);
    }
  });

  test("a conversation's turns have the same tokens", async () => {
    expect(await model.prepareTurns(recording.conversation.messages)).toMatchObject(
      recording.conversation.turns.map(({ prompt, completion }) => ({ tokens: prompt, completion })),
    );
  });

  test("greedy output is the same", async () => {
    const replies = await model.generateAll(
      recording.cases.map(({ messages }) => messages),
      { maxTokens: 12 },
    );
    expect(replies.map(([{ tokens }]) => tokens)).toEqual(recording.cases.map(({ greedy }) => greedy));
  });

  for (const [key, name] of [
    ["logprobs"],
    ["adapterLogprobs", "adapter"],
    ["visionAdapterLogprobs", "vision-adapter"],
  ]) {
    if (!recording.cases[0][key]) continue;
    test(`log-probabilities agree, ${name ? `with PEFT's ${name}` : "without an adapter"}`, async ({ annotate }) => {
      const gap = largestGap(await logprobsOf(model, recording, adapters[name]), recorded(key));
      await annotate(`largest difference ${gap.toExponential(1)}`);
      expect(gap).toBeLessThan(1e-3);
    });
  }

  test("last hidden states agree", async () => {
    const prompts = (await groupsOf(model, recording)).map(({ prompt }) => prompt);
    expect(largestGap(await call("embed", { model: model.handle, prompts }), recorded("embedding"))).toBeLessThan(1e-4);
  });

  for (const [name, { settings, loss }] of Object.entries(recording.losses ?? {})) {
    test(`the ${name} loss and its gradient agree`, async ({ annotate }) => {
      const adapter = adapters[name === "vision" ? "vision-adapter" : "adapter"];
      const groups = await groupsOf(model, recording, adapter);
      for (const [g, { rollouts }] of groups.entries()) {
        for (const [i, rollout] of rollouts.entries()) {
          Object.assign(rollout, { old: settings.oldLogprobs?.[g][i], reference: settings.referenceLogprobs?.[g][i] });
        }
      }
      const distribution = { ...plainSoftmax, temperature: settings.temperature, banned: model.processor.bannedTokens };
      const objective = { ...settings, klWeight: settings.beta, distribution };
      const result = await call("backpropagate", { ...model.policy({ adapter }), groups, loss: objective, batching });
      expect(result.loss).toBeCloseTo(loss, 3);

      const gaps = await gradientGaps(adapter, join(folder, `gradients-${name}.safetensors`));
      await annotate(`largest relative difference of a tensor ${Math.max(...gaps).toExponential(1)}`);
      expect(Math.max(...gaps)).toBeLessThan(1e-3);
    });
  }
}
