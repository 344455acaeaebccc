/** Writes a seeded data set of synthetic pages with full labels. */
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { z } from "zod";
import { toJsonLines } from "../../json-lines.ts";
import type { Reporting } from "../../progress.ts";
import { parse } from "../../validate.ts";
import { occupied, writeOnce } from "../../write-once.ts";
import { generators } from "./kinds-of-page.ts";
import { Random } from "./random.ts";

export interface SynthOptions extends Reporting {
  /** The number of pages, or of `long` documents. */
  count: number;
  /** The folder for `pairs.jsonl` and `images/`, or for `questions.jsonl` and `pdfs/`. */
  out: string;
  /** 0 by default. A page depends on the seed and its own number, not on `count`. */
  seed?: number;
  /** `varied` by default: receipts, invoices, statements, bills and forms. `till` is shops' till receipts alone. `long` is reports, with questions. */
  kind?: "varied" | "till" | "long";
  /** The built-in example's short pages in large type. */
  simple?: boolean;
}

export interface SynthResult {
  /** The absolute path of `pairs.jsonl` or `questions.jsonl`. */
  data: string;
  pages: number;
  examples: number;
}

const settingsSchema = z.object({
  count: z.int().min(1).max(100_000),
  out: z.string().min(1),
  seed: z.int().default(0),
  kind: z.enum(["varied", "till", "long"]).default("varied"),
  simple: z.boolean().default(false),
});

/** Never changes a file that exists. The same call can be repeated, and finishes a run that was cut short. */
export async function synth({ signal, onProgress, ...settings }: SynthOptions): Promise<SynthResult> {
  const { count, out, seed, kind, simple } = parse(settingsSchema, settings, "synth");
  if (kind === "long")
    return (await import("../../reports/write.ts")).writeReports({ count, out, seed }, { signal, onProgress });
  const data = resolve(out, "pairs.jsonl");
  const examples: object[] = [];

  for (let number = 1; number <= count; number++) {
    signal?.throwIfAborted();
    const random = new Random(`${seed}/${number}`);
    const split = number % 3 === 2 ? "test" : "train";
    const { labels, extension, picture } = generators[simple ? "simple" : kind](random, split === "test");
    const name = `synth-${seed}-${String(number).padStart(4, "0")}`;
    const image = `images/${name}.${extension}`;
    // The labels are written last, so a page that is missing beside them belongs to some other data set.
    if (existsSync(data) && !existsSync(resolve(out, image))) throw occupied(data);
    await writeOnce(resolve(out, image), await picture());
    examples.push(...labels.map((label) => ({ id: `${name}-${label.field.key}`, image, ...label, split })));
    onProgress?.({ task: "drawing", done: number, total: count });
  }
  await writeOnce(data, Buffer.from(toJsonLines(examples)));
  return { data, pages: count, examples: examples.length };
}
