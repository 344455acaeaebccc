/** A list that is kept on disk, so that a data set need not fit in memory. */
import { randomUUID } from "node:crypto";
import { closeSync, mkdirSync, openSync, readSync, unlinkSync, writeFileSync } from "node:fs";
import { deserialize, serialize } from "node:v8";
import { cacheFolder } from "../cache.ts";

export class Shelf<T> {
  readonly #file: number;
  readonly #edges = [0];

  /** The file has no name, so it goes with the process, however that ends. The temporary folder may be in memory. */
  constructor() {
    mkdirSync(cacheFolder(), { recursive: true });
    const path = cacheFolder(`shelf-${randomUUID()}`);
    this.#file = openSync(path, "wx+", 0o600);
    unlinkSync(path);
  }

  get length(): number {
    return this.#edges.length - 1;
  }

  push(value: T): void {
    const bytes = serialize(value);
    writeFileSync(this.#file, bytes);
    this.#edges.push((this.#edges.at(-1) ?? 0) + bytes.length);
  }

  at(index: number): T | undefined {
    const [start, end] = [this.#edges[index], this.#edges[index + 1]];
    if (start === undefined || end === undefined) return undefined;
    const bytes = Buffer.alloc(end - start);
    readSync(this.#file, bytes, { position: start });
    return deserialize(bytes);
  }

  [Symbol.dispose](): void {
    closeSync(this.#file);
  }
}
