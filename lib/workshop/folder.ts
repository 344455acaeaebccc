/** The folder of a `hopgen` or `curate` run: its finished jobs, and result files that are whole or absent. */
import { appendFile, mkdir, rename, rm, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { digestOfFile, Journal, requireReplaceable } from "../journal.ts";
import { toJsonLines } from "../json-lines.ts";
import { type Lock, lockFolder } from "../lock.ts";
import { Store } from "../store.ts";

export class Folder<Name extends string> implements AsyncDisposable {
  readonly jobs: Store;
  readonly signal: AbortSignal;

  /** A result file that has been edited is never replaced. */
  static async open<Name extends string>(out: string, names: Name[], stop?: AbortSignal) {
    const path = resolve(out);
    await mkdir(join(path, "progress"), { recursive: true });
    const written = await Journal.open(join(path, "progress", "written"));
    for (const name of names) await requireReplaceable(join(path, `${name}.jsonl`), written);
    const folder = new Folder(path, await lockFolder(path, stop), names, written);
    for (const name of names) await writeFile(folder.#partial(name), "");
    return folder;
  }

  private constructor(
    readonly path: string,
    private readonly lock: Lock,
    private readonly names: Name[],
    private readonly written: Journal<unknown>,
  ) {
    this.jobs = new Store(join(path, "progress"));
    this.signal = lock.signal;
  }

  file(name: Name): string {
    return join(this.path, `${name}.jsonl`);
  }

  append(name: Name, records: unknown[]): Promise<void> {
    return appendFile(this.#partial(name), toJsonLines(records));
  }

  async publish(): Promise<void> {
    for (const name of this.names) {
      await requireReplaceable(this.file(name), this.written);
      const content = await digestOfFile(this.#partial(name));
      if (!this.written.get(content)) await this.written.set(content, "written");
      await rename(this.#partial(name), this.file(name));
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    for (const name of this.names) await rm(this.#partial(name), { force: true });
    await this.lock[Symbol.asyncDispose]();
  }

  #partial(name: Name): string {
    return join(this.path, "progress", `${name}.partial`);
  }
}
