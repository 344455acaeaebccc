/** The records of a data set, from Parquet or a table, a few at a time. */
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { InputError, messageOf } from "../errors.ts";
import type { Sourced } from "../json-lines.ts";
import { type Layout, recordsIn } from "../table.ts";

/** A folder's are its Parquet or JSON Lines files whose names start with the split's, as the hub names them. */
export async function filesOf(data: string, split = "train"): Promise<string[]> {
  if (!(await stat(data).catch(() => undefined))?.isDirectory()) return [data];
  const names = (await readdir(data)).filter((name) => /\.(parquet|jsonl)$/i.test(name)).sort();
  const wanted = names.filter((name) => name.startsWith(split) && /^[-.]/.test(name.slice(split.length)));
  if (wanted.length > 0) return wanted.map((name) => join(data, name));
  throw new InputError(`${data}: no file is named like ${split}.jsonl or ${split}-00000.parquet`);
}

export function isParquet(file: string): boolean {
  return /\.parquet$/i.test(file);
}

export async function* recordsOf(files: string[], layout?: Layout): AsyncGenerator<Sourced> {
  for (const file of files) yield* isParquet(file) ? rowsOf(file) : recordsIn(file, layout);
}

/** One row group is held at a time. */
async function* rowsOf(path: string): AsyncGenerator<Sourced> {
  const [parquet, { compressors }] = await Promise.all([import("hyparquet"), import("hyparquet-compressors")]);
  try {
    const file = await parquet.asyncBufferFromFile(path);
    const metadata = await parquet.parquetMetadataAsync(file);
    let rowStart = 0;
    for (const { num_rows } of metadata.row_groups) {
      const rowEnd = rowStart + Number(num_rows);
      // Left to itself, it would read pictures' bytes as text.
      for (const row of await parquet.parquetReadObjects({
        file,
        metadata,
        compressors,
        rowStart,
        rowEnd,
        utf8: false,
      }))
        yield { source: `${path}, row ${++rowStart}`, value: () => likeJson(row) };
    }
  } catch (error) {
    throw new InputError(`${path}: cannot be read as Parquet (${messageOf(error)})`, { cause: error });
  }
}

/** Integers arrive as BigInts, and nulls within structs as undefined. */
function likeJson(value: unknown): unknown {
  if (typeof value === "bigint") return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  if (value === undefined) return null;
  if (Array.isArray(value)) return value.map(likeJson);
  if (value?.constructor !== Object) return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, likeJson(each)]));
}
