/** Files that follow from their names or a seed: the same call can be repeated, and never changes one that exists. */
import { existsSync } from "node:fs";
import { mkdir, readFile } from "node:fs/promises";
import { dirname } from "node:path";
import { InputError, messageOf } from "./errors.ts";
import { writeWhole } from "./write-whole.ts";

export async function writeOnce(file: string, content: Uint8Array): Promise<void> {
  if (existsSync(file)) {
    if ((await readFile(file)).equals(content)) return;
    throw occupied(file);
  }
  try {
    await mkdir(dirname(file), { recursive: true });
    await writeWhole(file, content, { flush: false });
  } catch (error) {
    throw new InputError(`${file}: cannot be written (${messageOf(error)})`, { cause: error });
  }
}

export function occupied(file: string): InputError {
  return new InputError(`${file} already holds other data: choose another folder`);
}

/** Before the work whose result it will hold. */
export async function requireNew(file: string): Promise<void> {
  if (existsSync(file)) throw new InputError(`${file} exists. Move it, or choose another name.`);
  await mkdir(dirname(file), { recursive: true });
}
