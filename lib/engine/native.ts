/** The addon's functions, as native/addon defines them. They deal in token ids, pixels and numbers, never in text. */
import type { ImagePlan, ModelSpec, Pixels, StoredTensor } from "./spec.ts";

declare const kind: unique symbol;
export type ModelHandle = { [kind]: "model" };
export type AdapterHandle = { [kind]: "adapter" };
export type TeamHandle = { [kind]: "team" };
export type ImageHandle = { [kind]: "image" };

export type Dtype = "bf16" | "fp32";

/** A linear layer that an adapter may change. */
export interface Module {
  name: string;
  outputs: number;
  inputs: number;
  inTower: boolean;
}

/** Adds `scale` · B·A to a module. An adapter's weights list each target's A [rank, inputs], then its B [outputs, rank]. */
export interface Target {
  module: string;
  rank: number;
  scale: number;
}

/** Prompts share a picture's computation only if they hold the same handle. */
export interface Prompt {
  tokens: number[];
  images: ImageHandle[];
}

export interface Distribution {
  /** 0 takes the likeliest token. */
  temperature: number;
  /** 0 keeps every token. */
  topK: number;
  topP: number;
  banned: number[];
}

export interface Request {
  prompt: Prompt;
  samples: number;
  /** Integers that, with a sample's number and a token's position, decide its random draw. */
  key: number[];
  /** Likely completions. They only save time. */
  hints: number[][];
  /** A completion starts with one of these. One that ends in a stop token is a whole reply. */
  openings?: number[][];
  /** This many of the prompt's tokens stay computed for later calls, until the engine does anything but generate. */
  keep?: number;
}

export interface Sampled {
  /** With the stop token, if there was one. */
  tokens: number[];
  /** The positions of tokens that were appended at a pause, or that an opening left no choice about. They have no log-probability, and carry no loss. */
  given: number[];
  logprobs: number[];
  finish: "stop" | "length";
}

/** A sequence's tokens from position `from` on. */
export interface NewTokens {
  request: number;
  sample: number;
  from: number;
  tokens: number[];
}

export interface Rollout extends Partial<Omit<Sampled, "logprobs">> {
  tokens: number[];
  reward?: number;
  /** Log-probabilities under the policy that sampled it, once that is no longer the current one. */
  old?: number[];
  /** Log-probabilities under the KL term's reference. */
  reference?: number[];
}

export interface Group {
  prompt: Prompt;
  rollouts: Rollout[];
}

export interface Batching {
  /** The most distinct tokens in a micro-batch. */
  tokens: number;
  checkpointing: boolean;
  /** Above 1, only one input is kept for this many layers, at the cost of one more forward pass. */
  stretch?: number;
  dropout: number;
  dropoutKey: number[];
}

/** A preference between two conversations. Each side is the model's turns, as places among all the rollouts. */
export interface Pair {
  chosen: number[];
  rejected: number[];
  /** The reference policy's log-probability of the chosen side, less that of the rejected. */
  reference: number;
}

export type Loss =
  | { kind: "sft" }
  | { kind: "dpo"; beta: number; pairs: Pair[] }
  | {
      kind: "grpo";
      distribution: Distribution;
      denominator: "grpo" | "dapo" | "dr_grpo";
      maxTokens: number;
      klWeight: number;
      clipLow: number;
      clipHigh: number;
      maskTruncated: boolean;
    };

export interface Scored {
  /** One list for each rollout of each group; empty where GRPO had no need to compute it. */
  logprobs: number[][];
  loss: number;
  /** The tokens, completions or pairs that the loss is a mean over. */
  count: number;
  /** The distinct tokens that were computed. */
  rows: number;
}

export interface OptimizerStep {
  /** From 1. */
  number: number;
  learningRate: number;
  beta1: number;
  beta2: number;
  epsilon: number;
  weightDecay: number;
  maxGradientNorm: number;
}

export interface Policy {
  model: ModelHandle;
  adapter?: AdapterHandle;
}

/** What bounds the memory of sampling. Among calls that overlap in time, the oldest one's apply. */
export interface Limits {
  /** Running at once. A request that has more runs alone. */
  sequences: number;
  /** That drafts may fill a pass up to. */
  rows: number;
  /** To allocate at once. The cache still grows if it must. */
  cacheTokens: number;
}

export interface Generation extends Policy {
  limits?: Limits;
  requests: Request[];
  distribution: Distribution;
  maxTokens: number;
  stopTokens: number[];
  /** After one of these, a sequence is extended with what `resume` returns for its tokens so far. */
  pauseTokens: number[];
  resume(tokens: number[]): number[];
  /** Told of tokens as they come. The last ones may arrive after the call's result. */
  watch?(news: NewTokens): void;
  drafting: boolean;
  merging: boolean;
}

export interface Card {
  name: string;
  bytes: number;
  /** 89 for an RTX 4090. */
  capability: number;
}

export interface Fault {
  kernel: string;
  cause: string;
}

export interface Ceilings {
  bytesPerSecond: number;
  operationsPerSecond: number;
}

export interface KernelTiming {
  name: string;
  /** What the kernel cannot do without. */
  bytes: number;
  operations: number;
  seconds: number;
  referenceSeconds: number;
}

/** Where a process stands, and how it finds the others: through `file` on this machine, or else at a host and port. */
export interface Place {
  rank: number;
  size: number;
  file: string;
  host: string;
  port: number;
  hostsStore: boolean;
  /** Keeps apart the runs that a launcher restarts. */
  attempt: string;
  /** Gloo's network interface; if empty, that of this machine's name. */
  interface: string;
  device: string;
}

export interface Pending<T> {
  promise: Promise<T>;
  abort(): void;
}

export interface Addon {
  describe(call: object): { libtorch: string; kernels: string; threads: number; cudaKernels: boolean; cards: Card[] };
  /** Replaces by their references the card's kernels that disagree with them, and those in `skipped`. */
  checkKernels(call: { device: string; skipped: string[] }): Pending<Fault[]>;
  measureCeilings(call: { device: string }): Pending<Ceilings>;
  timeKernels(call: { device: string; spec: ModelSpec }): Pending<KernelTiming[]>;
  /** The most bytes in tensors since the last such call. */
  takePeak(call: { device: string }): Pending<number>;
  /** Beyond this many bytes in tensors, calls fail with a MemoryError. With none, the limit is lifted. */
  limitMemory(call: { device: string; bytes?: number }): Pending<void>;

  loadModel(call: {
    spec: ModelSpec;
    /** Without them, the weights are random. */
    tensors?: StoredTensor[];
    device: string;
    dtype: Dtype;
  }): Pending<{ handle: ModelHandle; modules: Module[] }>;
  disposeModel(call: { model: ModelHandle }): Pending<void>;

  createImage(call: { model: ModelHandle; pixels: Pixels; plan: ImagePlan; forAdaptedTower: boolean }): ImageHandle;
  /** Runs the frozen tower now, rather than when a prompt first needs it. */
  encodeImages(call: { images: ImageHandle[] }): Pending<void>;
  /** The bytes of every view, one after another. */
  resize(call: { pixels: Pixels; plan: ImagePlan }): Pending<Uint8Array>;

  createAdapter(call: { model: ModelHandle; targets: Target[]; seed: number }): Pending<AdapterHandle>;
  disposeAdapter(call: { adapter: AdapterHandle }): Pending<void>;
  readAdapter(call: { adapter: AdapterHandle; tensor: "weights" | "moments" | "gradient" }): Pending<Float32Array>;
  writeAdapter(call: { adapter: AdapterHandle; tensor: "weights" | "moments"; values: Float32Array }): Pending<void>;
  /** The stored tensor's bytes as `dtype`, with the adapter's change to `module` added if one is named. */
  mergeTensor(call: {
    adapter: AdapterHandle;
    module?: string;
    tensor: StoredTensor;
    dtype: StoredTensor["dtype"];
  }): Pending<Uint8Array>;

  /** By request, then by sample. Calls that overlap in time share their passes. */
  generate(call: Generation): Pending<Sampled[][]>;
  score(call: Policy & { groups: Group[]; distribution: Distribution; batching: Batching }): Pending<Scored>;
  /** Replaces the adapter's gradient with that of the loss. */
  backpropagate(call: Required<Policy> & { groups: Group[]; loss: Loss; batching: Batching }): Pending<Scored>;
  /** Applies the gradient with AdamW, and gives its norm before clipping. */
  step(call: { adapter: AdapterHandle; step: OptimizerStep }): Pending<number>;
  /** [prompts, width] */
  embed(call: Policy & { prompts: Prompt[] }): Pending<Float32Array>;

  /** Every process makes these calls, in the same order. */
  joinTeam(call: Place): Pending<TeamHandle>;
  leaveTeam(call: { team: TeamHandle }): Pending<void>;
  gather(call: { team: TeamHandle; bytes: Uint8Array }): Pending<Uint8Array[]>;
  /** Rank 0's bytes. */
  broadcast(call: { team: TeamHandle; bytes: Uint8Array }): Pending<Uint8Array>;
  /** Turns each process's mean gradient over `count` terms into the mean over all their terms. */
  averageGradient(call: { team: TeamHandle; adapter: AdapterHandle; count: number }): Pending<void>;

  /** Aborts all work, and waits for it to end. */
  stop(call: object): void;
}
