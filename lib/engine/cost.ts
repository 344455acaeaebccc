/** What a model's architecture implies: its parameters, and the operations and bytes that a pass cannot do without. */
import { sum } from "../numbers.ts";
import type { DecoderSpec, ModelSpec, TowerSpec } from "./spec.ts";

/** One fused product of a layer: the outputs of each module that reads the same input. */
export interface Product {
  inputs: number;
  outputs: number[];
}

/** The widths of a token's queries (with their gates) and keys, and of Gated DeltaNet's values and convolution. */
export function widthsOf({ heads, kvHeads, headWidth, outputGate, delta }: DecoderSpec) {
  const deltaValues = delta ? delta.valueHeads * delta.valueWidth : 0;
  return {
    queries: heads * headWidth,
    gatedQueries: heads * headWidth * (outputGate ? 2 : 1),
    keys: kvHeads * headWidth,
    deltaValues,
    channels: delta ? 2 * delta.keyHeads * delta.keyWidth + deltaValues : 0,
  };
}

export function layerCount({ layers }: DecoderSpec, kind: DecoderSpec["layers"][number]): number {
  return layers.filter((layer) => layer === kind).length;
}

export function decoderProducts(decoder: DecoderSpec): Product[] {
  const { width, mlpWidth } = decoder;
  const { queries, gatedQueries, keys, deltaValues, channels } = widthsOf(decoder);
  const gates = decoder.delta?.valueHeads ?? 0;
  return decoder.layers.flatMap((kind) => [
    { inputs: width, outputs: kind === "delta" ? [channels, deltaValues, gates, gates] : [gatedQueries, keys, keys] },
    { inputs: kind === "delta" ? deltaValues : queries, outputs: [width] },
    { inputs: width, outputs: [mlpWidth, mlpWidth] },
    { inputs: mlpWidth, outputs: [width] },
  ]);
}

export function blockProducts({ depth, width, mlpWidth }: TowerSpec): Product[] {
  const block = [
    { inputs: width, outputs: [width, width, width] },
    { inputs: width, outputs: [width] },
    { inputs: width, outputs: [mlpWidth] },
    { inputs: mlpWidth, outputs: [width] },
  ];
  return Array.from({ length: depth }, () => block).flat();
}

export function weightsIn(products: Product[]): number {
  return sum(products.map(({ inputs, outputs }) => inputs * sum(outputs)));
}

/** Without norms, biases and position tables, which are under a hundredth. */
export function parameterCount({ decoder, tower }: ModelSpec): number {
  const text = weightsIn(decoderProducts(decoder)) + decoder.vocabulary * decoder.width * (decoder.tiedHead ? 1 : 2);
  if (!tower) return text;
  const merged = tower.width * tower.merge ** 2;
  const middle = { siglip: 0, qwen: merged, intern: decoder.width }[tower.kind];
  const connector = middle ? middle * (merged + decoder.width) : merged * decoder.width;
  return text + weightsIn(blockProducts(tower)) + connector * (1 + tower.deepStack.length);
}

/** A token's keys and values, over all layers. */
export function cacheBytes(decoder: DecoderSpec, valueBytes: number): number {
  return 2 * layerCount(decoder, "attention") * widthsOf(decoder).keys * valueBytes;
}

/** A sequence's recurrent state, over all layers. */
export function stateBytes(decoder: DecoderSpec, valueBytes: number): number {
  const { deltaValues, channels } = widthsOf(decoder);
  const { keyWidth = 0, convolutionTaps = 1 } = decoder.delta ?? {};
  return layerCount(decoder, "delta") * (4 * deltaValues * keyWidth + valueBytes * channels * (convolutionTaps - 1));
}

/** In bf16: the layers, the head and each cached token once, and each row's state read and written. */
export function decodeBytes(decoder: DecoderSpec, rows: number, cachedTokens: number): number {
  const weights = weightsIn(decoderProducts(decoder)) + decoder.vocabulary * decoder.width;
  return 2 * weights + cachedTokens * cacheBytes(decoder, 2) + 2 * rows * stateBytes(decoder, 2);
}

/** Multiplications and additions in the layers, for tokens that each see `context` others on average. */
export function forwardOperations(decoder: DecoderSpec, tokens: number, context: number): number {
  const attention = 4 * context * layerCount(decoder, "attention") * widthsOf(decoder).queries;
  return tokens * (2 * weightsIn(decoderProducts(decoder)) + attention);
}

/** The same for one tile of a tower. */
export function tileOperations(tower: TowerSpec): number {
  const patches = tower.grid ** 2;
  return 2 * patches * weightsIn(blockProducts(tower)) + 4 * tower.depth * patches ** 2 * tower.width;
}
