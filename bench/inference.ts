/** Times dochop's vision tower, prefill and plain decoding apart, and counts the work in each. */
import { call } from "#lib/engine/engine.js";
import type { Prompt } from "#lib/engine/native.js";
import type { ImagePlan } from "#lib/engine/spec.js";
import type { Model } from "#lib/models/model.js";
import { byteLength } from "#lib/models/safetensors.js";
import { distributionOf } from "#lib/models/sample.js";

export interface Phase {
  seconds: number;
  /** Multiplications and additions, or bytes read, that the phase cannot do without. */
  work: number;
}

export const decodeTokens = 128;

export async function bestSeconds(work: () => Promise<unknown>, runs = 3): Promise<number> {
  let best = Number.POSITIVE_INFINITY;
  for (let run = 0; run < runs; run++) {
    const start = performance.now();
    await work();
    best = Math.min(best, (performance.now() - start) / 1000);
  }
  return best;
}

/** For a model whose tower takes tiles, and whose layers all attend. Decoding is for one step. */
export async function timeInference(model: Model, image: string, text: string) {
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
      ...{ maxTokens, stopTokens: [], pauseTokens: [], resume: () => [], drafting: false, merging: false },
    });
  const prefill = await bestSeconds(generate(1, 1));
  const decode = async (rows: number): Promise<Phase> => ({
    seconds: ((await bestSeconds(generate(rows, decodeTokens + 1))) - prefill) / decodeTokens,
    work: decodeBytes(model, prompt.tokens.length + (rows * decodeTokens) / 2),
  });
  const tiles = tileCount(model, prepared.pictures);
  return {
    tiles,
    promptTokens: prompt.tokens.length,
    vision: { seconds: vision, work: tiles * tileOperations(model) },
    prefill: { seconds: prefill, work: prefillOperations(model, prompt.tokens.length) },
    decode1: await decode(1),
    decode8: await decode(8),
  };
}

function weightsIn({ modules }: Model, isCounted: (module: Model["modules"][number]) => boolean): number {
  return modules.filter(isCounted).reduce((sum, { inputs, outputs }) => sum + inputs * outputs, 0);
}

function tileCount({ checkpoint: { spec } }: Model, plans: ImagePlan[]): number {
  const views = plans.flatMap(({ steps }) => steps.filter(({ view }) => view));
  return (
    views.reduce((area, { width, height }) => area + width * height, 0) /
    ((spec.tower?.grid ?? 1) * (spec.tower?.patch ?? 1)) ** 2
  );
}

function tileOperations(model: Model): number {
  const { grid = 0, depth = 0, width = 0 } = model.checkpoint.spec.tower ?? {};
  const patches = grid ** 2;
  return 2 * patches * weightsIn(model, ({ name }) => name.includes(".encoder.")) + 4 * depth * patches ** 2 * width;
}

function prefillOperations(model: Model, tokens: number): number {
  const { layers, heads, headWidth } = model.checkpoint.spec.decoder;
  return 2 * tokens * weightsIn(model, ({ inTower }) => !inTower) + 2 * layers.length * tokens ** 2 * heads * headWidth;
}

/** The layers, the head, and each cached key and value once, in bf16. */
function decodeBytes(model: Model, cachedTokens: number): number {
  const { layers, kvHeads, headWidth, vocabulary, width } = model.checkpoint.spec.decoder;
  const values =
    weightsIn(model, ({ inTower }) => !inTower) +
    vocabulary * width +
    2 * cachedTokens * layers.length * kvHeads * headWidth;
  return byteLength({ dtype: "BF16", shape: [values] });
}
