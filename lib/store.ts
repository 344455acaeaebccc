/** Results that are costly to get again, a file each, in a folder that only its user can read. */
import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { writeWhole } from "./write-whole.ts";

/** It only saves time: a damaged entry counts as missing, and a full or read-only disk goes without. */
export class Store {
  /** Without a folder, nothing is kept. */
  constructor(private readonly folder?: string) {}

  async keep<T>(name: string, make: () => Promise<T>): Promise<T> {
    const kept = await this.get<T>(name);
    if (kept !== undefined) return kept;
    const value = await make();
    await this.set(name, value);
    return value;
  }

  async get<T>(name: string): Promise<T | undefined> {
    if (!this.folder) return undefined;
    return readFile(join(this.folder, `${name}.json`), "utf8")
      .then(JSON.parse)
      .catch(() => undefined);
  }

  async set(name: string, value: unknown): Promise<void> {
    const { folder } = this;
    if (!folder) return;
    await mkdir(folder, { recursive: true, mode: 0o700 })
      .then(() => writeWhole(join(folder, `${name}.json`), JSON.stringify(value), { flush: false }))
      .catch(() => {});
  }
}
