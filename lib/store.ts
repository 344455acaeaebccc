/** Results that are costly to get again, in a folder of the cache that only its user can read. */
import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { cacheFolder } from "./cache.ts";

export class Store {
  /** Without a path, nothing is kept. */
  constructor(private readonly path?: string[]) {}

  async keep<T>(name: string, make: () => Promise<T>): Promise<T> {
    if (!this.path) return make();
    const folder = cacheFolder(...this.path);
    const file = join(folder, `${name}.json`);
    // The cache only saves time: a damaged entry is made again, and a full or read-only disk goes without.
    const kept: T | undefined = await readFile(file, "utf8")
      .then(JSON.parse)
      .catch(() => undefined);
    if (kept !== undefined) return kept;
    const value = await make();
    await mkdir(folder, { recursive: true, mode: 0o700 })
      .then(() => writeFileAtomic(file, JSON.stringify(value), { fsync: false }))
      .catch(() => {});
    return value;
  }
}
