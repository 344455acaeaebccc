/** Estimates of the bytes in tensors, phase by phase. They follow what native/models keeps and recomputes. */

import { sum } from "../numbers.ts";
import {
  blockProducts,
  cacheBytes,
  decoderProducts,
  layerCount,
  parameterCount,
  stateBytes,
  widthsOf,
} from "./cost.ts";
import type { Batching, Dtype, Limits } from "./native.ts";
import type { ModelSpec } from "./spec.ts";

/** The most that one step asks for. */
export interface Workload {
  spec: ModelSpec;
  dtype: Dtype;
  onGpu: boolean;
  promptTokens: number;
  /** In a conversation, all that follows the first prompt. */
  completionTokens: number;
  /** The most tokens that may be pictures; those of the prompt by default. */
  pictureTokens?: number;
  prompts: number;
  /** For each prompt. */
  samples: number;
  /** The pictures whose features are cached. */
  pages: number;
  /** Whether the completions are sampled, rather than given. */
  generates: boolean;
  /** The adapter being trained, and whether a frozen copy of it serves as the reference. */
  training?: { rank: number; adaptsTower: boolean; reference: boolean };
}

/** The bound on the cache of pictures' features. */
export const featureCacheBytes = 1 << 30;

/** As in native/models/decoder.cpp and native/engine/scheduler.cpp. */
const [logitsPerChunk, leastChunkRows] = [24 << 20, 256];
const promptRowsPerPass = 512;

export class Footprint {
  readonly #work: Workload;
  /** The bytes of a weight or an activation. */
  readonly #value: number;
  readonly #pictureTokens: number;

  constructor(work: Workload) {
    this.#work = work;
    this.#value = work.dtype === "bf16" ? 2 : 4;
    this.#pictureTokens = work.pictureTokens ?? work.promptTokens;
  }

  get weights(): number {
    return parameterCount(this.#work.spec) * this.#value;
  }

  /** Its weights, gradient and two moments in fp32, and the copies that the layers read. */
  get adapter(): number {
    const { spec, training } = this.#work;
    if (!training) return 0;
    const products = [
      ...decoderProducts(spec.decoder),
      ...(training.adaptsTower && spec.tower ? blockProducts(spec.tower) : []),
    ];
    const weights = training.rank * sum(products.map(({ inputs, outputs }) => outputs.length * inputs + sum(outputs)));
    const copies = training.rank * sum(products.map(({ inputs, outputs }) => outputs.length * (inputs + sum(outputs))));
    return 12 * weights + (4 * weights + this.#value * copies) * (training.reference ? 2 : 1);
  }

  get features(): number {
    const { spec, pages, training } = this.#work;
    if (!spec.tower || training?.adaptsTower) return 0;
    const values = pages * this.#pictureTokens * spec.decoder.width * (1 + spec.tower.deepStack.length);
    return Math.min(values, featureCacheBytes / 4) * this.#value;
  }

  /** A tower takes a tile at a time, or a whole picture. */
  get vision(): number {
    const { spec, pages } = this.#work;
    if (!spec.tower || pages === 0) return 0;
    const { kind, grid, merge, patch, width, mlpWidth } = spec.tower;
    const patches = kind === "qwen" ? this.#pictureTokens * merge ** 2 : grid ** 2;
    return patches * (36 * patch ** 2 + 12 * width + this.#value * (8 * width + mlpWidth));
  }

  sampling({ sequences, rows, cacheTokens }: Limits): number {
    const { spec, promptTokens, completionTokens, onGpu } = this.#work;
    const { decoder } = spec;
    // A cache that grows as needed overshoots by up to a half.
    const cache = (cacheTokens || 1.25 * this.cachedTokens(sequences)) * cacheBytes(decoder, this.#value);
    const logits = 4 * rows * decoder.vocabulary * (onGpu ? 3 : 1);
    const prefill = (promptTokens + promptRowsPerPass) * this.#workingBytes();
    return (
      cache +
      rows * stateBytes(decoder, this.#value) +
      logits +
      prefill +
      this.#chainBytes(sequences * (promptTokens + completionTokens))
    );
  }

  /** If every sample runs to its limit, and shares no token with another. */
  cachedTokens(sequences: number): number {
    const { promptTokens, completionTokens, samples } = this.#work;
    return Math.ceil(sequences / samples) * promptTokens + sequences * completionTokens;
  }

  update({ tokens, checkpointing, stretch }: Pick<Batching, "tokens" | "checkpointing" | "stretch">): number {
    const { spec, promptTokens, completionTokens, prompts, samples, onGpu } = this.#work;
    const { layers, width, mlpWidth, vocabulary } = spec.decoder;
    const together = this.samplesTogether(tokens);
    const page = promptTokens + together * completionTokens;
    const rows = Math.min(Math.max(page, tokens), prompts * (promptTokens + samples * completionTokens));

    const kept = layers.map((kind) => this.#keptBytes(kind));
    const inputs = stretch
      ? Math.ceil(layers.length / stretch) + stretch + (spec.tower?.deepStack.length ?? 0)
      : layers.length;
    const saved = rows * (checkpointing ? 4 * width * inputs + Math.max(...kept) : sum(kept));
    const logits = Math.min(Math.max(logitsPerChunk, leastChunkRows * vocabulary), rows * vocabulary);
    const head = logits * (4 + this.#value) + 12 * rows * width;
    // A CPU transposes a weight by copying it.
    const layer = 2 * rows * this.#workingBytes() + (onGpu ? 0 : 2 * mlpWidth * width * this.#value);
    const chains = 4 * this.#chainBytes((rows / page) * together * (promptTokens + completionTokens));
    return saved + Math.max(head, layer, chains) + (rows / page) * this.#towerBytes(checkpointing);
  }

  /** How many of a page's samples share a micro-batch, by the rule in native/engine/batches.h. */
  samplesTogether(tokens: number): number {
    const { promptTokens, completionTokens, samples } = this.#work;
    const room = Math.max(tokens - promptTokens, tokens / 2);
    return Math.max(1, Math.min(samples, Math.floor(room / completionTokens)));
  }

  /** What a layer keeps of each token for the backward pass. */
  #keptBytes(kind: "attention" | "delta"): number {
    const { spec, training } = this.#work;
    const { width, mlpWidth, queryKeyNorm } = spec.decoder;
    const { queries, gatedQueries, keys, deltaValues } = widthsOf(spec.decoder);
    const attention = gatedQueries + 2 * keys + (queries + keys) * (queryKeyNorm ? 2 : 1) + queries;
    const mixer = kind === "delta" ? width + deltaValues : attention;
    return this.#value * (2 * width + mixer + 2 * mlpWidth + 7 * (training?.rank ?? 0));
  }

  /** What a token takes while one layer runs forward. The backward pass takes about twice that. */
  #workingBytes(): number {
    const { spec, onGpu } = this.#work;
    const { deltaValues, channels } = widthsOf(spec.decoder);
    const delta = this.#value * (2 * channels + 4 * deltaValues) + (onGpu ? 4 * channels : 0);
    return 8 * spec.decoder.width + Math.max(3 * this.#value * spec.decoder.mlpWidth, delta);
  }

  /** Flash attention is given a copy of each sequence's keys and values, a layer at a time. */
  #chainBytes(tokens: number): number {
    const { spec, onGpu } = this.#work;
    return onGpu ? (tokens * cacheBytes(spec.decoder, this.#value)) / layerCount(spec.decoder, "attention") : 0;
  }

  /** What an adapted tower keeps of a page. */
  #towerBytes(checkpointing: boolean): number {
    const { spec, training } = this.#work;
    if (!spec.tower || !training?.adaptsTower) return 0;
    const { depth, width, mlpWidth, merge } = spec.tower;
    return (
      this.#pictureTokens * merge ** 2 * depth * (checkpointing ? 4 * width : this.#value * (8 * width + 2 * mlpWidth))
    );
  }
}
