/** The memory planner: the fastest micro-batch, checkpointing and sampling limits that fit, and smaller ones to retry with. */
import { MemoryError } from "../errors.ts";
import { Footprint, type Workload } from "./footprint.ts";
import type { Batching, Limits } from "./native.ts";

export const GiB = 2 ** 30;

export type UpdateChoice = Pick<Batching, "tokens" | "checkpointing" | "stretch">;

/** Estimates are in bytes. `peak` is the overhead, all that stays, and the largest of the three phases. */
export interface Plan {
  budget: number;
  peak: number;
  fits: boolean;
  overhead: number;
  weights: number;
  adapter: number;
  features: number;
  vision: number;
  sampling?: Limits & { bytes: number };
  update?: UpdateChoice & { bytes: number };
}

/** CUDA's context, cuBLAS's workspaces and the graphs; or Node, libtorch and the tokenizer. */
export function overheadBytes({ onGpu, spec }: Pick<Workload, "onGpu" | "spec">): number {
  return onGpu ? GiB : 0.25 * GiB + 1024 * spec.decoder.vocabulary;
}

/** The free pieces in CUDA's caching allocator, as a share of what comes and goes. The CPU's arena leaves next to none. */
const gpuFragmentation = 0.1;
/** The forward pass's share of an update. Checkpointing runs it once more, and stretches once more again. */
const forwardCost = 0.4;
const [mostSequences, mostRows] = [128, 128];

/** One phase's choices, fastest first. */
export class Ladder<Choice> {
  readonly #rungs: (Choice & { bytes: number })[];
  choice: Choice & { bytes: number };

  constructor(choices: Choice[], bytesOf: (choice: Choice) => number, room: number, allowed = (_: Choice) => true) {
    this.#rungs = choices.map((choice) => ({ ...choice, bytes: Math.round(bytesOf(choice)) }));
    this.choice = within(this.#rungs.filter(allowed), room);
  }

  get leastBytes(): number {
    return within(this.#rungs, 0).bytes;
  }

  /** When memory runs out, steps down for good, and runs `work` again. */
  async run<T>(work: (choice: Choice) => Promise<T>, onRetry?: (choice: Choice) => void): Promise<T> {
    for (;;) {
      const tried = this.choice;
      try {
        return await work(tried);
      } catch (error) {
        if (!(error instanceof MemoryError)) throw error;
        this.choice = within(this.#rungs, 0.8 * tried.bytes);
        if (this.choice.bytes >= tried.bytes) throw new MemoryError(`${error.message}. ${advice}`, { cause: error });
        onRetry?.(this.choice);
      }
    }
  }
}

/** The first that fits, or else the smallest. */
function within<Rung extends { bytes: number }>(rungs: Rung[], room: number): Rung {
  return rungs.find(({ bytes }) => bytes <= room) ?? rungs.reduce((a, b) => (b.bytes < a.bytes ? b : a));
}

const advice = "Lower maxPixels, maxTokens or groupSize, or take a smaller model.";

/** Its choices follow from the workload and the budget alone, so that a resumed run makes the same ones. */
export class Planner {
  readonly sampling: Ladder<Limits>;
  readonly update: Ladder<UpdateChoice>;
  readonly #footprint: Footprint;
  readonly #resident: number;

  /** What `fixed` names is the user's choice, and holds unless memory runs out. */
  constructor(
    private readonly work: Workload,
    private readonly budget: number,
    fixed: Partial<UpdateChoice> = {},
  ) {
    const footprint = new Footprint(work);
    this.#footprint = footprint;
    this.#resident = overheadBytes(work) + footprint.weights + footprint.adapter + footprint.features;
    const room = budget - this.#resident;
    const slack = work.onGpu ? 1 + gpuFragmentation : 1;
    this.sampling = new Ladder(this.#samplingChoices(), (limits) => slack * footprint.sampling(limits), room);
    this.update = new Ladder(
      this.#updateChoices(fixed.tokens ?? mostTokensOf(work)),
      (choice) => slack * footprint.update(choice),
      room,
      ({ tokens, checkpointing }) =>
        (fixed.tokens ?? tokens) === tokens && (fixed.checkpointing ?? checkpointing) === checkpointing,
    );
  }

  get plan(): Plan {
    const { weights, adapter, features, vision } = this.#footprint;
    const sampling = this.work.generates ? this.sampling.choice : undefined;
    const update = this.work.training ? this.update.choice : undefined;
    const peak = Math.round(this.#resident + Math.max(vision, sampling?.bytes ?? 0, update?.bytes ?? 0));
    const overhead = overheadBytes(this.work);
    return {
      budget: this.budget,
      peak,
      fits: peak <= this.budget,
      overhead,
      weights,
      adapter,
      features,
      vision,
      sampling,
      update,
    };
  }

  /** Throws if not even the smallest choices fit. */
  requireRoom(): void {
    const { generates, training, promptTokens, completionTokens, dtype } = this.work;
    const phases = [generates ? this.sampling.leastBytes : 0, training ? this.update.leastBytes : 0];
    const least = this.#resident + Math.max(this.#footprint.vision, ...phases);
    if (least <= this.budget) return;
    const remedy =
      this.#resident < this.budget ? advice : `Take a smaller model${dtype === "fp32" ? ", or bf16" : ""}.`;
    throw new MemoryError(
      `${promptTokens} prompt and ${completionTokens} completion tokens need at least ${gibibytes(least)}, of which ` +
        `${gibibytes(this.#footprint.weights)} are weights, but there are ${gibibytes(this.budget)}. ${remedy}`,
    );
  }

  /** A prompt's samples always run together. Drafts are given up before sequences are. */
  #samplingChoices(): Limits[] {
    const { prompts, samples, onGpu, spec } = this.work;
    const most = Math.min(prompts, Math.max(1, Math.floor(mostSequences / samples)));
    return halvings(most).flatMap((count) => {
      const sequences = count * samples;
      const cacheTokens = onGpu ? this.#footprint.cachedTokens(sequences) + mostRows : 0;
      // Each drafted token of a recurrent model holds a whole state.
      const drafted = spec.decoder.delta ? Math.min(mostRows, Math.max(32, 4 * sequences)) : mostRows;
      const rows = [drafted, Math.min(drafted, 2 * sequences), sequences];
      return rows.map((each) => ({ sequences, rows: Math.max(each, sequences), cacheTokens }));
    });
  }

  /** A page whose samples are split has its prompt computed once for each part. */
  #updateChoices(mostTokens: number): UpdateChoice[] {
    const { spec, promptTokens, completionTokens, samples } = this.work;
    const savings = [
      { checkpointing: false },
      { checkpointing: true },
      { checkpointing: true, stretch: Math.ceil(Math.sqrt(spec.decoder.layers.length)) },
    ];
    const cost = ({ tokens, checkpointing, stretch }: UpdateChoice) =>
      (Math.ceil(samples / this.#footprint.samplesTogether(tokens)) * promptTokens + samples * completionTokens) *
      (1 + forwardCost * (stretch ? 2 : Number(checkpointing)));
    return halvings(mostTokens)
      .flatMap((tokens) => [tokens, Math.ceil(0.75 * tokens)])
      .flatMap((tokens) => savings.map((saving) => ({ tokens, ...saving })))
      .sort((a, b) => cost(a) - cost(b));
  }
}

/** Larger passes are no faster, unless they keep together the sides of a long conversation. */
function mostTokensOf({ onGpu, generates, samples, completionTokens }: Workload): number {
  const usual = onGpu ? 8192 : 2048;
  return generates ? usual : Math.max(usual, 2 ** Math.ceil(Math.log2(samples * completionTokens)));
}

function halvings(from: number): number[] {
  return from > 1 ? [from, ...halvings(Math.ceil(from / 2))] : [1];
}

export function gibibytes(bytes: number): string {
  return `${(bytes / GiB).toFixed(1)} GiB`;
}

export function describeUpdate({ tokens, checkpointing, stretch }: UpdateChoice): string {
  const stretches = stretch ? ` in stretches of ${stretch} layers` : "";
  return `micro-batches of ${tokens} tokens, ${checkpointing ? "with" : "without"} checkpointing${stretches}`;
}
