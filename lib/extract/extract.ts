/** Checked fields from documents. Pages are asked about the fields, and the pages' answers are then joined. */
import type { z } from "zod";
import type { Reading } from "../derive/reading.ts";
import { listDocuments, nameOf, type Upload } from "../documents/files.ts";
import { InputError } from "../errors.ts";
import { Journal, requireReplaceable } from "../journal.ts";
import { loadModel, type Model } from "../models/model.ts";
import { parseWithModel } from "../models/settings.ts";
import type { Reporting } from "../progress.ts";
import { type FieldResult, resultOf } from "./field.ts";
import { writeResults } from "./output.ts";
import { Reader } from "./reader.ts";
import { readSchema, type Schema } from "./schema.ts";
import { extractSettings } from "./settings.ts";
import type { Value } from "./types.ts";

export type Extraction<Values = Record<string, Value>> =
  | { file: string; fields: { [Key in keyof Values]-?: FieldResult<NonNullable<Values[Key]>> }; error?: undefined }
  | { file: string; fields?: undefined; error: string };

type ValuesOf<S> = S extends z.ZodObject ? z.output<S> : Record<string, Value>;

export interface ExtractOptions<S extends Schema = Schema>
  extends Omit<z.input<typeof extractSettings>, "model">,
    Reporting {
  /** PDFs, images, and folders of them, or documents in memory. */
  files: string | Upload | readonly (string | Upload)[];
  schema: S;
  /** A hub id, a folder, or a loaded model with its own adapter and settings. */
  model?: string | Model;
  /** Called for each document in turn, as soon as it is done. */
  onResult?(result: Extraction<ValuesOf<S>>): void;
}

/** One result a document, in order. A file that cannot be read gets an `error`, and does not stop the others. */
export async function extract<S extends Schema>(options: ExtractOptions<S>): Promise<Extraction<ValuesOf<S>>[]> {
  const { files: paths, schema, onResult, signal, onProgress, ...rest } = options;
  const { settings, loaded } = parseWithModel(extractSettings, rest, "extract");
  const { out, samples, plain, maxTokens, password, trim, ocr, ocrLanguage, cache, maxPages, ...ofModel } = settings;
  const given = [paths || []].flat();
  if (given.length === 0 || !schema) throw new InputError("extract: files and schema are both needed.");

  const [fields, files] = [await readSchema(schema), await listDocuments(given)];
  const journal = await Journal.open<unknown>(out && `${out}.progress`);
  if (out) await requireReplaceable(out, journal);
  await using own = loaded ? undefined : await loadModel({ ...ofModel, signal, onProgress });
  const model = loaded ?? (own as Model);
  if (!model.adapter) onProgress?.({ note: untrained });

  const reader = new Reader(
    model,
    fields,
    { samples, plain, maxTokens, signal },
    { password, trim, ocr, ocrLanguage, cache, maxPages },
    journal as Journal<Reading[]>,
  );
  const results: Extraction<ValuesOf<S>>[] = [];
  let pagesRead = 0;
  const report = (morePages: number) => {
    pagesRead += morePages;
    onProgress?.({ task: "extracting", done: results.length, total: files.length, detail: `${pagesRead} pages read` });
  };
  report(0);
  for await (const { file: read, readings, retrieved, error } of reader.read(files, report)) {
    const file = nameOf(read);
    const found = () =>
      fields.map((field) => [field.key, resultOf(field, readings.get(field) ?? [], retrieved.get(field))]);
    const result = (
      error === undefined ? { file, fields: Object.fromEntries(found()) } : { file, error }
    ) as Extraction<ValuesOf<S>>;
    results.push(result);
    onResult?.(result);
    report(0);
  }
  if (out) await writeResults(out, results as Extraction[], fields, journal);
  return results;
}

const untrained =
  "No adapter is loaded. A model that has not been trained to write traces gives only nulls: label some pages, " +
  "run `dochop train --stage grpo --data pairs.jsonl --out runs/mine`, and pass `--adapter runs/mine`.";
