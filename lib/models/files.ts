/** A model's files, read in the same way whether they lie in a folder or on the hub. */

import { existsSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import type { z } from "zod";
import { type DochopError, InputError, ModelError } from "../errors.ts";
import { parseJson } from "../validate.ts";
import { HUB_PATH, type HubOptions, openHub } from "./hub.ts";

export interface ModelFiles {
  /** A hub id, or an absolute folder. */
  id: string;
  /** The hub's commit. A folder has none. */
  revision: string | undefined;
  folder: string;
  /** A file's path, after downloading it if need be. Undefined if the model has no such file. */
  find(file: string): Promise<string | undefined>;
  /** The error for a file that is needed and was not found. */
  missing(file: string): DochopError;
}

/** A folder that exists wins over a hub id of the same spelling. */
export async function openFiles(idOrFolder: string, options: HubOptions = {}, what = "model"): Promise<ModelFiles> {
  if (statSync(idOrFolder, { throwIfNoEntry: false })?.isDirectory()) return openFolder(resolve(idOrFolder));
  if (HUB_PATH.test(idOrFolder) && idOrFolder.split("/").length === 2) return openHub(idOrFolder, options);
  throw new InputError(`The ${what} "${idOrFolder}" is neither a folder nor a hub id of the form owner/name.`);
}

function openFolder(folder: string): ModelFiles {
  return {
    id: folder,
    revision: undefined,
    folder,
    find: async (file) => (existsSync(join(folder, file)) ? join(folder, file) : undefined),
    missing: (file) => new ModelError(`${folder} has no ${file}.`),
  };
}

export async function requireFile(files: ModelFiles, file: string): Promise<string> {
  const path = await files.find(file);
  if (path === undefined) throw files.missing(file);
  return path;
}

export async function readJson<T>(files: ModelFiles, file: string, schema: z.ZodType<T>): Promise<T> {
  const text = await readFile(await requireFile(files, file), "utf8");
  return parseJson(schema, text, `${files.id}/${file}`, ModelError);
}

export async function readOptionalJson<T>(
  files: ModelFiles,
  file: string,
  schema: z.ZodType<T>,
): Promise<T | undefined> {
  return (await files.find(file)) ? readJson(files, file, schema) : undefined;
}
