/** A file of labels or questions as records, from JSON Lines, JSON, YAML, CSV or XLSX. Its name tells which. */
import { parse as parseYaml } from "yaml";
import { InputError, messageOf } from "./errors.ts";
import { jsonLinesOf, readBytes, readText, type Sourced } from "./json-lines.ts";
import { limits } from "./limits.ts";
import { isSheet, readSheet, type SheetRow } from "./sheet.ts";

/** How a kind of record is laid out in a sheet. */
export interface Layout {
  /** Those that every such sheet has. */
  headings: string[];
  recordOf(row: SheetRow): unknown;
}

export async function* recordsIn(file: string, layout?: Layout): AsyncGenerator<Sourced> {
  if (layout && isSheet(file)) {
    for (const row of await readSheet(await readBytes(file, limits.tableBytes), file, layout.headings))
      yield { source: row.source, value: () => layout.recordOf(row) };
  } else if (/\.(json|ya?ml)$/i.test(file)) yield* itemsOf(file);
  else yield* jsonLinesOf(file);
}

async function* itemsOf(file: string): AsyncGenerator<Sourced> {
  const text = await readText(file);
  const isJson = /\.json$/i.test(file);
  // JSON Lines are often saved under that name too.
  if (isJson && /^\s*\{.*\}\s*[\r\n]\s*\{/.test(text)) return yield* jsonLinesOf(file);
  let items: unknown[];
  try {
    items = [isJson ? JSON.parse(text) : (parseAsText(text) ?? [])].flat();
  } catch (error) {
    throw new InputError(`${file} is not ${isJson ? "JSON" : "YAML"}: ${messageOf(error)}`);
  }
  for (const [index, value] of items.entries()) yield { source: `${file}, item ${index + 1}`, value: () => value };
}

/** YAML in which only null is not text, so that 19.00 and 007 keep their zeros. */
export function parseAsText(yaml: string): unknown {
  return parseYaml(yaml, { schema: "failsafe", customTags: ["null"], logLevel: "error" });
}
