/** Replaces a file all at once. write-file-atomic would not do: on a full disk, it renames a truncated file into place. */
import { randomInt } from "node:crypto";
import { readdir, realpath, rename, rm, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";

const partial = /\.\d+\.partial$/;

/** The file keeps its permissions, and a link its target. With `flush`, the content also survives a power cut. */
export async function writeWhole(file: string, content: string | Uint8Array, { flush = true } = {}): Promise<void> {
  const target = await realpath(file).catch(() => file);
  const mode = (await stat(target).catch(() => undefined))?.mode;
  const draft = `${target}.${randomInt(2 ** 32)}.partial`;
  try {
    await writeFile(draft, content, { mode, flush });
    await rename(draft, target);
  } catch (error) {
    await rm(draft, { force: true });
    // An error in writing names no file by itself.
    throw Object.assign(error as Error, { message: `Cannot write ${file}: ${(error as Error).message}` });
  }
}

/** What a write leaves behind if its process is killed. */
export function isPartial(name: string): boolean {
  return partial.test(name);
}

/** Only for a folder that this process has locked. */
export async function removePartials(folder: string): Promise<void> {
  for (const name of (await readdir(folder, { recursive: true })).filter(isPartial)) await rm(join(folder, name));
}
