/** Reads and checks a file of labelled examples. */
import { stat } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import Big from "big.js";
import { z } from "zod";
import { InputError } from "../errors.ts";
import { readAll } from "../json-lines.ts";
import { listIn } from "../sheet.ts";
import { type Layout, recordsIn } from "../table.ts";
import { pageNumber, parse } from "../validate.ts";
import { traceOf } from "./label.ts";
import { operatorNames } from "./operators.ts";
import type { Field, Trace } from "./trace.ts";
import { fold, tidy } from "./values.ts";

export interface Example extends Trace {
  id: string;
  /** Absolute paths of images or PDFs. */
  images: string[];
  /** Of the one file. Without it, every page counts. */
  page?: number;
  field: Field;
  formula?: string;
  kind?: string;
  synthetic?: boolean;
  split?: string;
  /** Where the example was read, as `file:line`. */
  source: string;
}

const text = z.string().overwrite(tidy).min(1, "is empty");
const path = z.string().trim().min(1, "is empty");

/** For a key with several forms, where zod's own message would name none of them. */
const expected = (forms: string) => ({
  error: ({ input }: { input: unknown }) => (input === undefined ? "is missing" : `expected ${forms}`),
});

/** Text or a JSON number, as text. */
export const valueSchema = z
  .union([text, z.number()], expected("text or a number"))
  .refine((value) => typeof value === "string" || Math.abs(value) <= Number.MAX_SAFE_INTEGER, {
    error: "is too long for a JSON number: put it in quotes",
  })
  .transform((value) => (typeof value === "string" ? value : new Big(value).toFixed()));

/** Exports from tables write null in an unused column. */
const optional = <T>(schema: z.ZodType<T>) => schema.nullish().transform((value) => value ?? undefined);

const lineSchema = z.strictObject({
  id: valueSchema,
  image: z.union([path, z.array(path).min(1, "is empty")], expected("a path or a list of paths")),
  page: optional(pageNumber),
  field: z.strictObject({ key: text, description: text }),
  plan: optional(text),
  column: optional(z.strictObject({ values: z.array(valueSchema), pick: text })),
  evidence: optional(z.array(valueSchema)),
  steps: optional(
    z.array(z.strictObject({ op: z.enum(operatorNames), args: z.array(valueSchema), result: valueSchema })),
  ),
  formula: optional(text.max(500)),
  answer: valueSchema.nullish(),
  kind: optional(text),
  synthetic: optional(z.union([z.boolean(), z.stringbool()], expected("true or false"))),
  split: optional(text.overwrite((name) => fold(name).replace(/\.$/, ""))),
});

/** A row's id is its number, unless it has one. */
const inSheet: Layout = {
  headings: ["image", "key", "description"],
  recordOf: ({ number, cells: { key, description, image, evidence, ...rest } }) => ({
    id: `row ${number}`,
    field: { key, description },
    ...rest,
    image: image && listIn(image),
    evidence: evidence && listIn(evidence),
  }),
};

/**
 * The examples of `split`. Without one, those of `preferredSplit` if the file names any split, or else all of them.
 * Every label is checked, and so are the images of those returned.
 */
export async function readExamples(
  file: string,
  options: { split?: string; preferredSplit?: string } = {},
): Promise<Example[]> {
  const isWanted = (example: Example, split?: string) => split === undefined || example.split === fold(split);
  const all = await readLabels(file, async (example) => {
    const split = options.split ?? (example.split && options.preferredSplit);
    if (isWanted(example, split)) await checkImages(example);
  });
  const hasSplits = all.some((example) => example.split !== undefined);
  const split = options.split ?? (hasSplits ? options.preferredSplit : undefined);
  const examples = all.filter((example) => isWanted(example, split));
  if (examples.length > 0) return examples;

  const splits = [...new Set(all.flatMap((example) => example.split ?? []))];
  const present = splits.length > 0 ? `the splits are ${splits.join(", ")}` : "no example names a split";
  throw new InputError(`${file}: there is no split "${split}" (${present})`);
}

/** Every example, whether or not its images exist. What `check` throws is reported with the file's other problems. */
export async function readLabels(file: string, check?: (example: Example) => Promise<void>): Promise<Example[]> {
  const examples = new Map<string, Example>();
  await readAll(file, recordsIn(file, inSheet), Number.POSITIVE_INFINITY, async (line, source) => {
    const example = exampleOf(line, dirname(file), source);
    const earlier = examples.get(example.id);
    if (earlier) throw new InputError(`${source}: the id "${example.id}" is already used at ${earlier.source}`);
    examples.set(example.id, example);
    await check?.(example);
  });
  return [...examples.values()];
}

function exampleOf(line: unknown, folder: string, source: string): Example {
  const {
    id,
    image,
    page,
    kind,
    synthetic,
    split,
    evidence = [],
    steps = [],
    ...label
  } = parse(lineSchema, line, source);
  const images = [image].flat().map((name) => resolve(folder, name.replaceAll("\\", "/")));
  try {
    if (page !== undefined && page > 1 && images.length > 1)
      throw new InputError("page: goes with one file, not a list");
    const { field, formula } = label;
    return {
      id,
      images,
      page,
      field,
      formula,
      kind,
      synthetic,
      ...traceOf({ ...label, evidence, steps }),
      split,
      source,
    };
  } catch (error) {
    throw InputError.at(source, error);
  }
}

async function checkImages({ images, source }: Example): Promise<void> {
  for (const image of images) {
    const entry = await stat(image).catch(() => undefined);
    if (!entry?.isFile()) throw new InputError(`${source}: there is no image at ${image}`);
  }
}
