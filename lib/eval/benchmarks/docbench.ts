/** DocBench: numbered folders with a PDF and its questions, or the file that its judge writes. */
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { readJsonLines, toJsonLines } from "../../json-lines.ts";
import { parse } from "../../validate.ts";
import type { Benchmark } from "../question.ts";

const Line = z.object({
  question: z.string(),
  answer: z.coerce.string(),
  type: z.string(),
  evidence: z.string().default(""),
  file: z.string().default(""),
  sys_ans: z.string().optional(),
  eval: z.string().optional(),
});

export const lines = z.array(Line);

const kinds = new Map(
  Object.entries({
    "text-only": "text",
    "multimodal-t": "multimodal",
    "multimodal-f": "multimodal",
    multimodal: "multimodal",
    "meta-data": "metadata",
  }),
);

export function docbench(records: (z.output<typeof Line> & { pdf?: string })[]): Benchmark {
  const questions = records.map(({ question, answer, type, evidence, sys_ans, eval: verdict, pdf }, index) => ({
    id: String(index),
    document: pdf,
    question,
    answers: [answer],
    support: evidence,
    prediction: sys_ans,
    kind: kinds.get(type) ?? "unanswerable",
    verdict: verdict?.slice(0, 20).includes("1"),
  }));
  const submission = (all: string[]) =>
    toJsonLines(
      records.slice(0, all.length).map(({ pdf, eval: _, ...record }, index) => ({ ...record, sys_ans: all[index] })),
    );
  return { name: "DocBench", questions, isJudged: true, submission };
}

/** Undefined if it has no numbered folders. */
export async function readDocbenchFolder(folder: string): Promise<Benchmark | undefined> {
  const numbers = (await readdir(folder)).filter((name) => /^\d+$/.test(name)).sort((a, b) => Number(a) - Number(b));
  const records = [];
  for (const file of numbers) {
    const name = (await readdir(join(folder, file))).find((each) => /\.pdf$/i.test(each));
    const own = await readJsonLines(join(folder, file, `${file}_qa.jsonl`), (value, source) =>
      parse(Line, value, source),
    );
    records.push(...own.map((record) => ({ ...record, file, pdf: name && join(folder, file, name) })));
  }
  return numbers.length > 0 ? docbench(records) : undefined;
}
