/** A seeded random stream that is the same on every machine. */
import { createHash } from "node:crypto";

export class Random {
  #draws = 0;

  constructor(private readonly seed: string) {}

  /** From `low` to `high`, both included. */
  integer(low: number, high: number): number {
    const bits = createHash("sha256")
      .update(`${this.seed}/${this.#draws++}`)
      .digest()
      .readUInt32BE();
    return low + (bits % (high - low + 1));
  }

  chance(probability: number): boolean {
    return this.integer(0, 999) < 1000 * probability;
  }

  pick<T>(items: readonly T[]): T {
    return items[this.integer(0, items.length - 1)] as T;
  }

  /** Up to `count` different items, in random order. */
  sample<T>(items: readonly T[], count: number): T[] {
    const left = [...items];
    const length = Math.min(count, left.length);
    return Array.from({ length }, () => left.splice(this.integer(0, left.length - 1), 1)).flat() as T[];
  }

  /** All the items in random order, except that no group comes again before every group has come. */
  spread<T>(items: readonly T[], groupOf: (item: T) => string): T[] {
    const seen = new Map<string, number>();
    const ranked = this.sample(items, items.length).map((item) => {
      const round = seen.get(groupOf(item)) ?? 0;
      seen.set(groupOf(item), round + 1);
      return { item, round };
    });
    return ranked.sort((a, b) => a.round - b.round).map(({ item }) => item);
  }
}
