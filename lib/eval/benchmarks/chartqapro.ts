/** ChartQAPro: its records, with pictures or with predictions, and its relaxed accuracy. */
import { z } from "zod";
import { sum } from "../../numbers.ts";
import { anls } from "../metrics.ts";
import type { Benchmark } from "../question.ts";
import { floatOf, listOf } from "./python.ts";

const bytes = z.instanceof(Uint8Array);
const Chart = z.object({
  Question: z.array(z.string()).default([]),
  Answer: z.array(z.string()).min(1),
  "Question Type": z.string(),
  Year: z.array(z.string()),
  Paragraph: z.string().nullish(),
  image: z.union([z.string(), bytes, z.object({ bytes }).transform((image) => image.bytes)]).optional(),
  prediction: z.string().optional(),
});

export const charts = z.array(Chart);

export function chartqapro(records: z.output<typeof charts>, locate: (name: string) => string): Benchmark {
  const questions = records.map(
    ({ Question, Answer, "Question Type": kind, Year, Paragraph, image, prediction }, index) => {
      const answer = Answer.at(-1) ?? "";
      // In a conversation, the earlier questions come with their answers.
      const turns = Question.map((question, turn) =>
        turn < Question.length - 1 ? `${question} ${Answer[turn] ?? ""}` : question,
      );
      return {
        id: String(index),
        document: typeof image === "string" ? locate(image) : image,
        answers: [answer],
        kind,
        prediction,
        question: [Paragraph, ...turns].filter(Boolean).join("\n"),
        score: (given: string) => relaxed(given, answer, kind === "Conversational" ? Year.slice(-1) : Year),
      };
    },
  );
  const submission = (all: string[]) =>
    JSON.stringify(
      records.slice(0, all.length).map(({ Answer, "Question Type": kind, Year }, index) => ({
        Answer,
        "Question Type": kind,
        Year,
        prediction: own(all[index]),
      })),
    );
  return { name: "ChartQAPro", questions, isPictures: true, submission };
}

/** The benchmark's word for a question with no answer. */
const own = (prediction = "") => (prediction === "Not answerable" ? "Unanswerable" : prediction);

function relaxed(prediction: string, answer: string, years: string[]): number {
  const itemsOf = (text: string) => {
    const stripped = text.replace(/^\.+|\.+$/g, "").replace(/^\n+|\n+$/g, "");
    return listOf(stripped) ?? [stripped];
  };
  const [given, wanted] = [itemsOf(own(prediction)), itemsOf(answer)];
  const scores = wanted.slice(0, given.length).map((item, index) => {
    const guess = given[index] ?? "";
    if (years[index % years.length]?.toUpperCase() === "YES")
      return Number(guess.trim().toLowerCase() === item.trim().toLowerCase());
    const [a = "", b = ""] = [guess, item].map((text) =>
      text
        .trim()
        .replace(/^%+|%+$/g, "")
        .trim(),
    );
    const [x, y] = [floatOf(a), floatOf(b)];
    if (x === undefined || y === undefined) return anls(a, b);
    return Number(y === 0 ? x === 0 : Math.abs(x - y) / Math.abs(y) <= 0.05);
  });
  return sum(scores) / Math.max(1, given.length, wanted.length);
}
