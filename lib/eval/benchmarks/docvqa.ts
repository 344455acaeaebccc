/** DocVQA: a question about one page, scored by ANLS. */
import { z } from "zod";
import { anls } from "../metrics.ts";
import type { Benchmark } from "../question.ts";

export const labels = z.object({
  data: z.array(
    z.object({
      questionId: z.union([z.int(), z.string()]),
      question: z.string(),
      // The test split has none.
      answers: z.array(z.string()).default([]),
      image: z.string().optional(),
      question_types: z.array(z.string()).optional(),
    }),
  ),
});

export function docvqa({ data }: z.output<typeof labels>, locate: (name: string) => string): Benchmark {
  const questions = data.map(({ questionId, question, answers, image, question_types }) => ({
    id: String(questionId),
    document: image && locate(image),
    question,
    answers,
    kind: question_types?.[0],
    score: (prediction: string) => Math.max(0, ...answers.map((answer) => anls(prediction, answer))),
  }));
  const submission = (all: string[]) =>
    JSON.stringify(data.slice(0, all.length).map(({ questionId }, index) => ({ questionId, answer: all[index] })));
  return { name: "DocVQA", questions, isPictures: true, submission };
}
