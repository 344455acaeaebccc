/** Reviewed fields, kept as a folder of training examples: `pairs.jsonl`, and the pages that its lines name. */
import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import pLimit from "p-limit";
import { z } from "zod";
import { traceOf } from "../../derive/label.ts";
import { isAmbiguous } from "../../derive/printed.ts";
import { fold, tidy } from "../../derive/values.ts";
import type { Document } from "../../documents/document.ts";
import type { Turn } from "../../documents/geometry.ts";
import { openImage, readImageBytes } from "../../documents/image.ts";
import { readPage } from "../../documents/pages.ts";
import { InputError } from "../../errors.ts";
import { typedValue } from "../../extract/field.ts";
import { fieldSchema } from "../../extract/schema.ts";
import { cellsOf } from "../../extract/types.ts";
import { digest } from "../../journal.ts";
import { readText } from "../../json-lines.ts";
import { lockFolder } from "../../lock.ts";
import { writeOnce } from "../../write-once.ts";
import { writeWhole } from "../../write-whole.ts";
import { step, value } from "./shapes.ts";

const page = z.int().positive();

export const reviewSchema = z.strictObject({
  field: fieldSchema,
  evidence: z
    .array(z.strictObject({ text: z.string().overwrite(tidy).min(1, "is empty").max(2000), page }))
    .max(1000)
    .describe("None, for a field that the document does not give"),
  formula: z.string().min(1).max(500).optional(),
  steps: z.array(step).max(2000).optional().describe("Instead of a formula"),
  page: page.default(1).describe("The page to save where there is no evidence"),
  value: value.optional().describe("If it is given, the evidence must lead to it"),
});
export type Review = z.output<typeof reviewSchema>;

/** The label as a line holds it, its trace as training will build it, and its value as `extract` would give it. */
export function workOut({ field, evidence: pieces, formula, steps = [], value: expected }: Review) {
  const evidence = pieces.map(({ text }) => text);
  const working = evidence.length === 0 ? { answer: null } : formula ? { formula } : { answer: steps.at(-1)?.result };
  const label = { field: { key: field.key, description: field.description }, evidence, steps, ...working };
  const trace = traceOf(label);
  // The number that `1,234` stands for depends on its document. A label needs only its printed form.
  const isUnsettled = evidence.flatMap(cellsOf).some((cell) => isAmbiguous(fold(cell)));
  const found = evidence.length === 0 ? null : isUnsettled ? trace.answer : typedValue(field, evidence, trace.answer);
  if (expected !== undefined && !isUnsettled && !isDeepStrictEqual(found, expected))
    throw new InputError(`the evidence gives ${JSON.stringify(found)}, not ${JSON.stringify(expected)}`);
  return { label, trace, value: found };
}

export class Labels {
  readonly #inTurn = pLimit(1);

  constructor(private readonly folder: string) {}

  /** The example shows the pages that hold its evidence. Other lines of the file stay as they are. */
  async save(document: Document, review: Review): Promise<{ data: string; examples: number }> {
    const { label } = workOut(review);
    const pages = new Set(review.evidence.length > 0 ? review.evidence.map((piece) => piece.page) : [review.page]);
    const images: string[] = [];
    for (const number of [...pages].sort((a, b) => a - b)) images.push(await this.#keepPage(document, number));
    const id = `${digest(document.source.bytes).slice(0, 16)}/${label.field.key}`;
    return this.#inTurn(() => this.#replace(id, { id, image: images.length > 1 ? images : images[0], ...label }));
  }

  /** Upright, and with its margins: training then trims it as `extract` did. */
  async #keepPage(document: Document, number: number): Promise<string> {
    const { source } = document;
    const turn = ((await document.page(number)).rotation / 90) as Turn;
    const bytes = await readImageBytes((await readPage(source, source.bytes, number, { trim: false, turn })).image);
    const name = `pages/${digest(bytes).slice(0, 16)}.${(await openImage(bytes).metadata()).format}`;
    await writeOnce(join(this.folder, name), bytes);
    return name;
  }

  async #replace(id: string, example: object): Promise<{ data: string; examples: number }> {
    const data = join(this.folder, "pairs.jsonl");
    await mkdir(this.folder, { recursive: true });
    await using _ = await lockFolder(this.folder);
    const others = (existsSync(data) ? await readText(data) : "")
      .split("\n")
      .filter((line) => line.trim() && idOf(line) !== id);
    await writeWhole(data, `${[...others, JSON.stringify(example)].join("\n")}\n`);
    return { data, examples: others.length + 1 };
  }
}

function idOf(line: string): unknown {
  try {
    return JSON.parse(line).id;
  } catch {
    return undefined; // It is kept, for `train` to report.
  }
}
