/** Runs jobs on a generator and an evaluator: several at once, within a budget, and with the same results after a resume. */
import { EndpointError, ReplyError } from "../errors.ts";
import { digest } from "../journal.ts";
import { LocalResponder } from "../models/local.ts";
import { charge, noUsage, type Responder, type Speaker, speakerOf, type Usage } from "../models/responder.ts";
import type { Reporting } from "../progress.ts";
import type { Store } from "../store.ts";
import { Lockstep } from "./lockstep.ts";
import type { WorkshopSettings } from "./settings.ts";

/** A model as one job may call it: one call at a time, with a failure as a ReplyError. */
export type Hire = (model: Responder) => Speaker;

export interface Job<T> {
  /** All that its result depends on, besides the models. */
  key: unknown;
  /** Its result must be JSON. */
  work(hire: Hire): Promise<T>;
}

/** What a run has used, over all the times that it was started. */
export interface Spending {
  usage: Usage;
  /** Calls that an endpoint failed. Running again tries them again. */
  failedCalls: number;
  /** False if the budget ran out first. */
  isComplete: boolean;
}

interface Done<T> {
  result: T;
  usage: Usage;
}

/** Raise it whenever a job would be done or stored differently, so that older results are not used. */
const version = 1;
/** Failures in a row. A few may be one job's own doing. Those of several jobs mean that the endpoint is down, or refuses the key. */
const mostFailures = { job: 4, run: 12 };

export class Workshop {
  readonly spending: Spending = { usage: noUsage(), failedCalls: 0, isComplete: true };
  readonly #lockstep = new Lockstep();
  readonly #failures = new Map<Responder, EndpointError[]>();

  static async open(models: Responder[], store: Store, settings: WorkshopSettings, reporting: Reporting) {
    const identity = digest(`${version}`, ...(await Promise.all(models.map((model) => model.digest()))));
    return new Workshop(models, identity, store, settings, reporting);
  }

  private constructor(
    private readonly models: Responder[],
    private readonly identity: string,
    private readonly store: Store,
    private readonly settings: WorkshopSettings,
    private readonly reporting: Reporting,
  ) {}

  /** The results of the first jobs, or all, in order. Whether a job begins depends only on jobs that it waits for. */
  async run<T>(task: string, jobs: Job<T>[], { before = 0, total = jobs.length } = {}): Promise<T[]> {
    const { concurrency, budget = Number.POSITIVE_INFINITY } = this.settings;
    const { signal, onProgress } = this.reporting;
    const { usage } = this.spending;
    const local = this.models.find((model) => model instanceof LocalResponder);
    // A local model takes its jobs in waves. An endpoint gets the next job whenever the oldest is done.
    const [size, ahead] = local ? [concurrency, 0] : [1, concurrency - 1];
    const [results, running]: [T[], Promise<Done<T>[]>[]] = [[], []];
    const collect = async (leaving: number) => {
      while (running.length > leaving) {
        for (const done of await (running.shift() as Promise<Done<T>[]>)) {
          results.push(done.result);
          charge(usage, done.usage);
        }
        onProgress?.({ task, done: before + results.length, total, detail: `${tokensOf(usage)} tokens` });
      }
    };
    try {
      for (let first = 0; first < jobs.length; first += size) {
        signal?.throwIfAborted();
        this.spending.isComplete &&= tokensOf(usage) < budget;
        if (!this.spending.isComplete) break;
        const wave = this.#wave(jobs.slice(first, first + size), local);
        wave.catch(() => {}); // It is thrown in its turn.
        running.push(wave);
        await collect(ahead);
      }
      await collect(0);
    } finally {
      await Promise.allSettled(running);
    }
    return results;
  }

  /** An endpoint that has failed, and never answered, is no ground for writing empty results. */
  requireReplies(): void {
    const [failure] = [...this.#failures.values()].flat();
    if (failure && this.spending.usage.calls === 0) throw failure;
  }

  /** A wave is kept whole or not at all, and starts with nothing computed, so that it always rounds the same way. */
  async #wave<T>(jobs: Job<T>[], local?: LocalResponder): Promise<Done<T>[]> {
    const key = digest(this.identity, JSON.stringify(jobs.map((job) => job.key)));
    const kept = await this.store.get<Done<T>[]>(key);
    if (kept) return kept;
    await local?.forget();
    const failed = new Set<number>();
    if (local) for (const place of jobs.keys()) this.#lockstep.join(place);
    const working = jobs.map(async ({ work }, place) => {
      const usage = noUsage();
      try {
        return { result: await work((model) => this.#hire(model, place, usage, failed)), usage };
      } finally {
        this.#lockstep.leave(place);
      }
    });
    await Promise.allSettled(working);
    const done = await Promise.all(working);
    if (failed.size === 0) await this.store.set(key, done);
    return done;
  }

  #hire(model: Responder, place: number, bill: Usage, failed: Set<number>): Speaker {
    let ownFailures = 0;
    return speakerOf(model, async (messages, asked) => {
      const form = { ...asked, bill, signal: this.reporting.signal };
      if (model instanceof LocalResponder) return this.#lockstep.reply(place, model, { ...form, messages });
      if (ownFailures === mostFailures.job) throw new ReplyError("The endpoint keeps failing.");
      try {
        const reply = await model.reply(messages, form);
        ownFailures = 0;
        this.#failures.delete(model);
        return reply;
      } catch (error) {
        if (!(error instanceof EndpointError)) throw error;
        const inARow = [...(this.#failures.get(model) ?? []), error];
        this.#failures.set(model, inARow);
        if (inARow.length >= mostFailures.run) throw error;
        ownFailures++;
        failed.add(place);
        this.spending.failedCalls++;
        throw new ReplyError(error.message, { cause: error });
      }
    });
  }
}

function tokensOf({ promptTokens, completionTokens }: Usage): number {
  return promptTokens + completionTokens;
}
