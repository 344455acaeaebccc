/**
 * Rounding depends on which calls share a pass, so jobs on a local model call it in rounds. A round starts once every job
 * that is left is waiting for it, and so holds the same calls however long each job's other work took.
 */
import type { Call, LocalResponder } from "../models/local.ts";

interface Waiting {
  /** The job's number. A job makes one call at a time. */
  job: number;
  model: LocalResponder;
  call: Call;
  resolve(reply: string): void;
  reject(error: unknown): void;
}

export class Lockstep {
  readonly #jobs = new Set<number>();
  #waiting: Waiting[] = [];

  join(job: number): void {
    this.#jobs.add(job);
  }

  leave(job: number): void {
    this.#jobs.delete(job);
    void this.#round();
  }

  reply(job: number, model: LocalResponder, call: Call): Promise<string> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ job, model, call, resolve, reject });
      void this.#round();
    });
  }

  async #round(): Promise<void> {
    if (this.#waiting.length < this.#jobs.size) return;
    const round = this.#waiting.splice(0).sort((a, b) => a.job - b.job);
    for (const [model, own] of Map.groupBy(round, (each) => each.model)) {
      const replies = model.replyAll(own.map(({ call }) => call));
      for (const [place, { resolve, reject }] of own.entries())
        replies.then((all) => resolve(all[place] ?? ""), reject);
      await replies.catch(() => {});
    }
  }
}
