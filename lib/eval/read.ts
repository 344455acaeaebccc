/** Tells a benchmark by its shape, and reads it. */
import { stat } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import { z } from "zod";
import { InputError } from "../errors.ts";
import { readAll } from "../json-lines.ts";
import { filesOf, isParquet, recordsOf } from "../records/files.ts";
import { parse } from "../validate.ts";
import { chartqapro, charts } from "./benchmarks/chartqapro.ts";
import { docbench, lines, readDocbenchFolder } from "./benchmarks/docbench.ts";
import { docvqa, labels } from "./benchmarks/docvqa.ts";
import { mmlongbench, samples } from "./benchmarks/mmlongbench.ts";
import { inSheet, OwnQuestion, own } from "./benchmarks/own.ts";
import type { Benchmark } from "./question.ts";

const OmniPages = z.array(z.object({ page_info: z.object({ image_path: z.string() }) }));

const has = (record: unknown, key: string) => typeof record === "object" && record !== null && key in record;

/** Anything but DocMIDE's labelled fields. What is wrong with a file is left for their reader to report. */
export async function holdsQuestions(data: string): Promise<boolean> {
  if (isParquet(data) || (await isFolder(data))) return true;
  const keys = ["question", "Question Type", "data", "page_info"];
  try {
    for await (const { value } of recordsOf([data], { ...inSheet, headings: ["question", "answer"] }))
      return !has(value(), "field") && keys.some((key) => has(value(), key));
  } catch {}
  return false;
}

/** OmniDocBench has no questions, and gives the paths of its pages' pictures instead. */
export async function readBenchmark(
  data: string,
  { documents, split, preferredSplit = "test" }: { documents?: string; split?: string; preferredSplit?: string },
): Promise<Benchmark | string[]> {
  const folder = await isFolder(data);
  const numbered = folder && (await readDocbenchFolder(data));
  if (numbered) return numbered;
  const locate = (name: string) => resolve(documents ?? (folder ? data : dirname(data)), name);
  const { values, sources } = await readRecords(folder ? await filesOf(data, split ?? preferredSplit) : [data]);
  const [first] = values;

  if (has(first, "data")) return docvqa(parse(labels, first, data), locate);
  if (has(first, "page_info"))
    return parse(OmniPages, values, data).map(({ page_info }) => locate(page_info.image_path));
  if (has(first, "doc_id")) return mmlongbench(parse(samples, values, data), locate);
  if (has(first, "Question Type")) return chartqapro(parse(charts, values, data), locate);
  if (has(first, "sys_ans")) return docbench(parse(lines, values, data));

  const all = values.map((value, index) => parse(OwnQuestion, value, sources[index] ?? data));
  const wanted = split ?? (all.some((each) => each.split) ? preferredSplit : undefined);
  const chosen = all.filter((each) => wanted === undefined || each.split === wanted.toLowerCase());
  if (chosen.length === 0) throw new InputError(`${data} has no questions in the split "${wanted}".`);
  return own(chosen, locate);
}

const Prediction = z.union([
  z.object({ id: z.union([z.string(), z.int()]), answer: z.string() }),
  z
    .object({ questionId: z.union([z.string(), z.int()]), answer: z.string() })
    .transform(({ questionId, answer }) => ({ id: questionId, answer })),
]);

/** Answers by their questions' ids. */
export async function readPredictions(file: string): Promise<Map<string, string>> {
  const predictions = parse(z.array(Prediction), (await readRecords([file])).values, file);
  return new Map(predictions.map(({ id, answer }) => [String(id), answer]));
}

async function readRecords(files: string[]): Promise<{ values: unknown[]; sources: string[] }> {
  const [file = ""] = files;
  const [values, sources]: [unknown[], string[]] = [[], []];
  await readAll(file, recordsOf(files, inSheet), Number.POSITIVE_INFINITY, (value, source) => {
    values.push(value);
    sources.push(source);
  });
  return { values, sources };
}

async function isFolder(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined))?.isDirectory() ?? false;
}
