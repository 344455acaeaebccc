/** dochop's own format: a question a line. */
import { z } from "zod";
import { toJsonLines } from "../../json-lines.ts";
import { listIn } from "../../sheet.ts";
import type { Layout } from "../../table.ts";
import { pageNumber } from "../../validate.ts";
import type { Benchmark } from "../question.ts";
import { AnswerFormat, scoreByFormat } from "./mmlongbench.ts";

const answer = z.union([z.string(), z.number().transform(String)]);

export const OwnQuestion = z.object({
  id: z.union([z.string(), z.int().transform(String)]).optional(),
  pdf: z.string().min(1),
  question: z.string().trim().min(1),
  answer: z.union([answer, z.array(answer).min(1)]),
  answer_format: AnswerFormat.optional(),
  evidence_pages: z.array(pageNumber).optional(),
  evidence_elements: z.array(z.string()).optional(),
  language: z.string().optional(),
  kind: z.string().optional(),
  split: z.string().trim().toLowerCase().optional(),
});

export const inSheet: Layout = {
  headings: ["pdf", "question", "answer"],
  recordOf: ({ cells: { evidence_pages: pages, evidence_elements: elements, ...rest } }) => ({
    ...rest,
    evidence_pages: pages?.split(/[\s,;]+/),
    evidence_elements: elements && listIn(elements),
  }),
};

export function own(records: z.output<typeof OwnQuestion>[], locate: (name: string) => string): Benchmark {
  const questions = records.map(
    ({ id, pdf, question, answer, answer_format: format, language, kind, ...evidence }, index) => {
      const answers = [answer].flat();
      return {
        id: id ?? String(index),
        document: locate(pdf.replaceAll("\\", "/")),
        question,
        answers,
        language,
        kind,
        pages: evidence.evidence_pages,
        elements: evidence.evidence_elements,
        score:
          format &&
          ((prediction: string) => Math.max(...answers.map((each) => scoreByFormat(prediction, each, format)))),
      };
    },
  );
  return {
    name: "questions",
    questions,
    submission: (all) =>
      toJsonLines(questions.slice(0, all.length).map(({ id }, index) => ({ id, answer: all[index] }))),
  };
}
