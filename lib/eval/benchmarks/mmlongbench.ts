/** MMLongBench-Doc: its samples, and its scorer's rules, oddities included. */
import { z } from "zod";
import { notAnswerable } from "../../agent/state.ts";
import { sum } from "../../numbers.ts";
import { nearness } from "../metrics.ts";
import type { Benchmark } from "../question.ts";
import { floatOf, floatText, listOf } from "./python.ts";

export const AnswerFormat = z.enum(["Int", "Float", "Str", "List", "None"]);

const Sample = z.looseObject({
  doc_id: z.string(),
  question: z.string(),
  answer: z.string(),
  answer_format: AnswerFormat,
  evidence_pages: z.string().transform((text) => (listOf(text) ?? []).map(Number)),
  pred: z.string().optional(),
});

export const samples = z.array(Sample);

export function mmlongbench(records: z.output<typeof samples>, locate: (name: string) => string): Benchmark {
  const questions = records.map(({ doc_id, question, answer, answer_format, evidence_pages: pages, pred }, index) => ({
    id: String(index),
    document: locate(doc_id),
    question,
    answers: [answer],
    pages,
    prediction: pred,
    kind: pages.length === 1 ? "single page" : answer === notAnswerable ? "unanswerable" : "cross page",
    score: (prediction: string) => scoreByFormat(prediction, answer, answer_format),
  }));
  const submitted = (record: (typeof records)[number], pred?: string) => ({
    ...record,
    evidence_pages: `[${record.evidence_pages.join(", ")}]`,
    pred,
  });
  return {
    name: "MMLongBench-Doc",
    questions,
    submission: (all) =>
      JSON.stringify(records.slice(0, all.length).map((record, index) => submitted(record, all[index]))),
  };
}

export function scoreByFormat(prediction: string, answer: string, format: z.output<typeof AnswerFormat>): number {
  if (format === "Int") return Number(Math.trunc(floatOf(prediction) ?? Number.NaN) === floatOf(answer));
  if (format === "Float") return Number(isNear(floatOf(cleaned(prediction)), floatOf(cleaned(answer))));
  if (format !== "List") return scoreText(cleaned(prediction), cleaned(answer));

  const [given = [], wanted = []] = [prediction, answer].map((text) => (listOf(text) ?? [text]).map(cleaned).sort());
  if (given.length !== wanted.length) return 0;
  const [first = ""] = wanted;
  if (floatOf(first) !== undefined || needsExactMatch(first)) return Number(given.join("-") === wanted.join("-"));
  return Math.min(1, ...wanted.map((item, index) => nearness(given[index] ?? "", item)));
}

/** The benchmark's F1, which weighs answering against abstaining. It is not a token F1. */
export function answeringF1(all: { answer: string; prediction: string; score: number }[]): number {
  const answerable = all.filter(({ answer }) => answer !== notAnswerable);
  const attempts = all.filter(({ prediction }) => prediction !== notAnswerable);
  return (2 * sum(answerable.map(({ score }) => score))) / Math.max(1, answerable.length + attempts.length);
}

function cleaned(text: string): string {
  const bare = text
    .toLowerCase()
    .trim()
    .replace(/\s*\([^)]*\)/g, "")
    .trim();
  return bare
    .replace(/^['"]|['"]$/g, "")
    .trim()
    .replace(/^\$+/, "")
    .trim()
    .replace(/%+$/, "")
    .trim();
}

function isNear(given?: number, wanted?: number): boolean {
  if (given === undefined || wanted === undefined) return false;
  const placesOf = (value: number) => floatText(value).split(".")[1]?.length ?? 3;
  return [wanted / 100, wanted, wanted * 100].some((each) => {
    const places = Math.max(2, Math.min(placesOf(given), placesOf(each)));
    return (
      Math.abs(given - each) <= 0.01 * Math.max(Math.abs(given), Math.abs(each)) ||
      given.toFixed(places) === each.toFixed(places)
    );
  });
}

function scoreText(given: string, wanted: string): number {
  return needsExactMatch(wanted) ? Number(given === wanted) : nearness(given, wanted);
}

function needsExactMatch(answer: string): boolean {
  return /https:\/\/|[ap]\.m\.|^page|(\.py|ipynb)$|^\d+([-\s]\d+)?$|^\d{4}[-\s]\d\d([-\s]\d\d)?$|^[\w.%+-]+@[a-z\d.-]+\.[a-z]{2,}$/.test(
    answer,
  );
}
