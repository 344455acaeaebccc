/** Scores predictions, and sums them up overall, by language and by kind. */
import type { Answer } from "../agent/ask.ts";
import { pagesSeen } from "../agent/state.ts";
import { languageOf } from "../language.ts";
import { answeringF1 } from "./benchmarks/mmlongbench.ts";
import { exactMatch, mean, recall, tokenF1 } from "./metrics.ts";
import type { Benchmark, Question } from "./question.ts";

/** Each from 0 to 1. A recall is missing where no question has such evidence, and `judged` where there is no judge. */
export interface Scores {
  accuracy: number;
  /** Over tokens. */
  f1: number;
  /** Of the evidence pages, those that the model was shown, and those that its answer cites. */
  pageRecall?: number;
  citedPageRecall?: number;
  elementRecall?: number;
  judged?: number;
}

/** With `error`, the model gave no answer, and that counts as a wrong one. */
export type Outcome = Pick<Answer, "answer"> & Partial<Answer> & { error?: string; verdict?: boolean };

export interface Report extends Scores {
  benchmark: string;
  count: number;
  /** MMLongBench-Doc's F1, over answering and abstaining. */
  answeringF1: number;
  /** The mean of the languages' own means. */
  macro: Scores;
  byLanguage: Record<string, Scores & { count: number }>;
  byKind: Record<string, Scores & { count: number }>;
  predictions: (Outcome & Scores & { id: string })[];
}

export function report({ name, questions, isJudged }: Benchmark, outcomes: Outcome[]): Report {
  const scored = outcomes.map((outcome, index) => {
    const question = questions[index] as Question;
    return { question, outcome, scores: scoresOf(question, outcome, isJudged) };
  });
  const by = (nameOf: (question: Question) => string) =>
    Object.fromEntries(
      [...Map.groupBy(scored, ({ question }) => nameOf(question))].map(([key, some]) => [
        key,
        { count: some.length, ...meanOf(some.map(({ scores }) => scores)) },
      ]),
    );
  const byLanguage = by(({ language, question }) => language ?? languageOf(question));
  return {
    benchmark: name,
    count: scored.length,
    ...meanOf(scored.map(({ scores }) => scores)),
    answeringF1: answeringF1(
      scored.map(({ question, outcome, scores }) => ({
        answer: question.answers[0] ?? "",
        prediction: outcome.answer,
        score: scores.accuracy,
      })),
    ),
    macro: meanOf(Object.values(byLanguage)),
    byLanguage,
    byKind: by(({ kind = "all" }) => kind),
    predictions: scored.map(({ question: { id }, outcome, scores }) => ({ id, ...outcome, ...scores })),
  };
}

export function scoresOf(
  { answers, score, pages, elements }: Question,
  { answer, trajectory, verdict, ...cited }: Outcome,
  isJudged = false,
): Scores {
  const best = (measure: (prediction: string, answer: string) => number) =>
    Math.max(0, ...answers.map((each) => measure(answer, each)));
  const judged = verdict === undefined ? undefined : Number(verdict);
  return {
    accuracy: (isJudged ? judged : undefined) ?? score?.(answer) ?? best(exactMatch),
    f1: best(tokenF1),
    pageRecall: recall(trajectory && pagesSeen({ trajectory }), pages),
    citedPageRecall: recall(cited.pages, pages),
    elementRecall: recall(
      trajectory?.flatMap((step) => step.elements ?? []),
      elements,
    ),
    judged,
  };
}

function meanOf(all: Scores[]): Scores {
  const of = (key: keyof Scores) => mean(all.map((scores) => scores[key]));
  return {
    accuracy: of("accuracy") ?? 0,
    f1: of("f1") ?? 0,
    judged: of("judged"),
    pageRecall: of("pageRecall"),
    citedPageRecall: of("citedPageRecall"),
    elementRecall: of("elementRecall"),
  };
}
