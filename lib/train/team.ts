/** The processes that train one adapter together. A process by itself is a team of one, and never calls c10d. */
import { deserialize, serialize } from "node:v8";
import { call } from "../engine/engine.ts";
import type { TeamHandle } from "../engine/native.ts";
import type { Adapter } from "../models/adapter.ts";
import { findPlace, isOneOfSeveral } from "./place.ts";

export class Team {
  static readonly alone = new Team({ rank: 0, size: 1, localSize: 1 });

  private constructor(
    /** `device` is this process's own, where it has no choice. `localSize` processes share its machine. */
    readonly place: { rank: number; size: number; localSize: number; device?: string },
    private readonly team?: TeamHandle,
    private readonly signal?: AbortSignal,
  ) {}

  /** Waits for the others, if the environment names any. */
  static async join(device?: string, signal?: AbortSignal): Promise<Team> {
    if (!isOneOfSeveral()) return Team.alone;
    const place = findPlace(device);
    return new Team(place, await call("joinTeam", place), signal);
  }

  /** Only the leader reads and writes the run's folder. */
  get leads(): boolean {
    return this.place.rank === 0;
  }

  /** This process's part of a step. Neighbours stay together, because they may share a page. */
  shareOf<T>(batch: T[]): T[] {
    const edge = (rank: number) => Math.ceil((batch.length * rank) / this.place.size);
    return batch.slice(edge(this.place.rank), edge(this.place.rank + 1));
  }

  /** Each process's value, by rank. */
  async gather<T>(value: T): Promise<T[]> {
    const { team, signal } = this;
    return team
      ? (await call("gather", { team, bytes: serialize(value) }, signal)).map((bytes) => deserialize(bytes))
      : [value];
  }

  /** The leader's value. */
  async broadcast<T>(value: T): Promise<T> {
    const { team, signal } = this;
    return team
      ? deserialize(await call("broadcast", { team, bytes: serialize(this.leads ? value : null) }, signal))
      : value;
  }

  /** `count` is the number of terms that this process's gradient is a mean over. */
  async averageGradient({ handle: adapter }: Adapter, count: number): Promise<void> {
    const { team, signal } = this;
    if (team) await call("averageGradient", { team, adapter, count }, signal);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (this.team) await call("leaveTeam", { team: this.team });
  }
}
