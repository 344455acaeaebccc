/** The documents that a list of files and folders stands for. */
import { readdir, stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { InputError, messageOf } from "../errors.ts";

/** The last two cannot be decoded, but are listed so that they are reported instead of passed over. */
const documentName = /^[^.].*\.(pdf|jpe?g|png|webp|tiff?|gif|avif|bmp|hei[cf])$/i;
const inNaturalOrder = new Intl.Collator("en", { numeric: true }).compare;

/** A document that is in memory. */
export interface Upload {
  name: string;
  bytes: Uint8Array;
}

export function nameOf(file: string | Upload): string {
  return typeof file === "string" ? file : file.name;
}

/** Each file once. A folder gives the documents in it and its subfolders, without hidden ones. */
export async function listDocuments<Given extends string | Upload>(
  given: readonly Given[],
): Promise<(Given | string)[]> {
  const files = new Map<unknown, Given | string>();
  for (const each of given) {
    if (typeof each === "string") for (const file of await documentsAt(each)) files.set(resolve(file), file);
    else if (typeof each?.name === "string" && each.bytes instanceof Uint8Array) files.set(each, each);
    else throw new InputError("A file must be a path, or {name, bytes}.");
  }
  return [...files.values()];
}

async function documentsAt(path: string): Promise<string[]> {
  const entry = await stat(path).catch((error) => {
    throw new InputError(`Cannot find ${path}: ${messageOf(error)}`, { cause: error });
  });
  const found = entry.isDirectory() ? await documentsIn(path) : [path];
  if (found.length === 0) throw new InputError(`${path} holds no PDFs or images.`);
  return found;
}

async function documentsIn(folder: string): Promise<string[]> {
  const entries = (await readdir(folder, { withFileTypes: true })).sort((a, b) => inNaturalOrder(a.name, b.name));
  const found: string[][] = [];
  for (const entry of entries.filter(({ name }) => !name.startsWith("."))) {
    const path = join(folder, entry.name);
    found.push(entry.isDirectory() ? await documentsIn(path) : documentName.test(entry.name) ? [path] : []);
  }
  return found.flat();
}
