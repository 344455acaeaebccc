/** How much an input may hold. Each is checked before the work that it bounds; docs/reliability.md lists them. */
import { readFile, stat } from "node:fs/promises";
import { InputError } from "./errors.ts";

export const limits = {
  documentBytes: 1e9,
  pages: 10_000,
  /** Of one image, or one page of a TIFF. */
  pixels: 250e6,
  wordsOnPage: 50_000,
  fields: 500,
  /** Schemas and configs. */
  settingsBytes: 1e6,
  /** Labels and questions in a format that is read whole. */
  tableBytes: 500e6,
  /** No real text has more. Past this many for each of a model's positions, it is refused untokenised. */
  charactersPerToken: 16,
};

export function requireAtMost(count: number, most: number, what: string): void {
  if (count > most)
    throw new InputError(`it has ${count.toLocaleString("en")} ${what}, and the limit is ${most.toLocaleString("en")}`);
}

export async function readAtMost(file: string, bytes: number): Promise<Buffer> {
  requireAtMost((await stat(file)).size, bytes, "bytes");
  return readFile(file);
}
