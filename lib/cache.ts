/** Where dochop keeps what it can make again. */
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";

export function cacheFolder(...names: string[]): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "dochop", ...names);
}

/** It is moved into place whole, so that an interrupted install is never mistaken for a finished one. */
export class PartialFolder {
  readonly path: string;

  constructor(private readonly folder: string) {
    mkdirSync(dirname(folder), { recursive: true });
    this.path = mkdtempSync(`${folder}.partial-`);
  }

  finish(): void {
    if (!existsSync(this.folder)) renameSync(this.path, this.folder);
  }

  [Symbol.dispose](): void {
    rmSync(this.path, { recursive: true, force: true });
  }
}
