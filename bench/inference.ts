/** Times dochop's vision tower, prefill and plain decoding apart, and counts the work in each. */

import { decodeBytes, forwardOperations, tileOperations } from "#lib/engine/cost.js";
import { call } from "#lib/engine/engine.js";
import type { Ceilings, Prompt } from "#lib/engine/native.js";
import type { ImagePlan, TowerSpec } from "#lib/engine/spec.js";
import { bestSeconds } from "#lib/machine/phases.js";
import type { Model } from "#lib/models/model.js";
import { distributionOf } from "#lib/models/sample.js";

export interface Phase {
  seconds: number;
  /** Multiplications and additions, or bytes read, that the phase cannot do without. */
  work: number;
}

export const decodeTokens = 128;

/** For a model whose tower takes tiles. Decoding is for one step. */
export async function timeInference(model: Model, image: string, text: string) {
  const { decoder, tower } = model.checkpoint.spec;
  if (!tower) throw new Error(`${model.id} takes no images.`);
  const prepared = await model.prepare([
    { type: "image", image },
    { type: "text", text },
  ]);
  let prompt: Prompt = { tokens: [], images: [] };
  const vision = await bestSeconds(async () => {
    model.forgetPictures();
    [prompt = prompt] = await model.load([prepared]);
    await call("encodeImages", { images: prompt.images });
  });
  const generate = (samples: number, maxTokens: number) => () =>
    call("generate", {
      model: model.handle,
      requests: [{ prompt, samples, key: [], hints: [] }],
      distribution: distributionOf(model, { temperature: 1, topK: 0, topP: 1 }),
      maxTokens,
      stopTokens: [],
      pauseTokens: [],
      resume: () => [],
      drafting: false,
      merging: false,
    });
  const prefill = await bestSeconds(generate(1, 1));
  // A shared machine's bandwidth drifts within seconds, so the ceilings and decoding take turns, and each keeps its best.
  const rounds: { ceilings: Ceilings; seconds: Record<1 | 8, number> }[] = [];
  const timeStep = async (rows: number) =>
    ((await bestSeconds(generate(rows, decodeTokens + 1), 1)) - prefill) / decodeTokens;
  while (rounds.length < 6)
    rounds.push({
      seconds: { 1: await timeStep(1), 8: await timeStep(8) },
      ceilings: await call("measureCeilings", { device: "cpu" }),
    });
  const best = (key: keyof Ceilings) => Math.max(...rounds.map(({ ceilings }) => ceilings[key]));
  const decode = (rows: 1 | 8): Phase => ({
    seconds: Math.min(...rounds.map(({ seconds }) => seconds[rows])),
    work: decodeBytes(decoder, rows, prompt.tokens.length + (rows * decodeTokens) / 2),
  });
  const tiles = tileCount(tower, prepared.pictures);
  return {
    ceilings: { bytesPerSecond: best("bytesPerSecond"), operationsPerSecond: best("operationsPerSecond") },
    tiles,
    promptTokens: prompt.tokens.length,
    vision: { seconds: vision, work: tiles * tileOperations(tower) },
    prefill: { seconds: prefill, work: forwardOperations(decoder, prompt.tokens.length, prompt.tokens.length / 2) },
    decode1: decode(1),
    decode8: decode(8),
  };
}

function tileCount({ grid, patch }: TowerSpec, plans: ImagePlan[]): number {
  const views = plans.flatMap(({ steps }) => steps.filter(({ view }) => view));
  return views.reduce((area, { width, height }) => area + width * height, 0) / (grid * patch) ** 2;
}
