/** `evaluateQuestions`: how well questions about documents are answered. */

import { resolve } from "node:path";
import type { z } from "zod";
import { InputError } from "../errors.ts";
import { Journal } from "../journal.ts";
import type { Model } from "../models/model.ts";
import { openResponder, type Usage } from "../models/responder.ts";
import { parseWithModel } from "../models/settings.ts";
import type { Reporting } from "../progress.ts";
import { requireNew, writeOnce } from "../write-once.ts";
import { judge, openJudge } from "./judge.ts";
import { byDocument, inParallel, predict, transcribe } from "./predict.ts";
import type { Benchmark, Question } from "./question.ts";
import { readBenchmark, readPredictions } from "./read.ts";
import { type Outcome, type Report, report } from "./report.ts";
import { type QuestionSettings, questionSettings } from "./settings.ts";

export interface QuestionOptions extends Omit<z.input<typeof questionSettings>, "model">, Reporting {
  model?: string | Model;
}

/** OmniDocBench is scored by its own program, so there is only the folder of Markdown to give it. */
export type QuestionEvaluation =
  | (Report & { seconds?: number; usage?: Usage; out?: undefined })
  | { benchmark: "OmniDocBench"; count: number; out: string };

export async function evaluateQuestions({
  signal,
  onProgress,
  ...options
}: QuestionOptions): Promise<QuestionEvaluation> {
  const { settings, loaded } = parseWithModel(questionSettings, options, "eval");
  const { data, limit, out } = settings;
  const reporting = { signal, onProgress };
  const open = () => openResponder({ ...settings, model: loaded ?? settings.model }, reporting);
  if (settings.judgeEndpoint && !settings.judge)
    throw new InputError("eval: judgeEndpoint needs judge, the model's name.");
  const whole = await readBenchmark(data, settings);

  if (Array.isArray(whole)) {
    if (!out) throw new InputError("OmniDocBench needs `out`: a folder for the pages' Markdown.");
    const pictures = whole.slice(0, limit);
    await using model = await open();
    await transcribe(pictures, out, model, reporting);
    return { benchmark: "OmniDocBench", count: pictures.length, out: resolve(out) };
  }

  if (out) await requireNew(out);
  const benchmark = { ...whole, questions: whole.questions.slice(0, limit) };
  let [outcomes, cost] = [await givenOutcomes(benchmark, settings), {}];
  if (!outcomes) {
    byDocument(benchmark.questions);
    const journal = await Journal.open<Outcome>(settings.progress);
    await using model = await open();
    const start = performance.now();
    outcomes = await predict(benchmark, model, settings, { ...reporting, journal });
    cost = { seconds: (performance.now() - start) / 1000, usage: model.usage };
  }
  if (out) await writeOnce(out, Buffer.from(whole.submission(outcomes.map(({ answer }) => answer))));
  if (settings.judge) outcomes = await withVerdicts(benchmark, outcomes, settings, reporting);
  else if (benchmark.isJudged && outcomes.some(({ verdict }) => verdict === undefined))
    onProgress?.({
      note: `${benchmark.name} is meant to be marked by a --judge. Without one, only an exact match counts.`,
    });
  return { ...report(benchmark, outcomes), ...cost };
}

/** From `predictions`, where a question that is missing counts as wrong, or from the data itself. */
async function givenOutcomes(
  { questions }: Benchmark,
  { predictions }: QuestionSettings,
): Promise<Outcome[] | undefined> {
  if (!predictions) {
    const isAnswered = questions.every(({ prediction }) => prediction !== undefined);
    return isAnswered ? questions.map(({ prediction = "", verdict }) => ({ answer: prediction, verdict })) : undefined;
  }
  const answers = await readPredictions(predictions);
  if (!questions.some(({ id }) => answers.has(id)))
    throw new InputError(`${predictions} has none of the questions' ids.`);
  return questions.map(({ id }) => ({
    answer: answers.get(id) ?? "",
    error: answers.has(id) ? undefined : "it has no prediction",
  }));
}

async function withVerdicts(
  { questions }: Benchmark,
  outcomes: Outcome[],
  settings: QuestionSettings,
  reporting: Reporting,
): Promise<Outcome[]> {
  await using model = await openJudge(settings.judge, settings.judgeEndpoint, settings, reporting);
  const judged = [...outcomes];
  let done = 0;
  await inParallel([...outcomes.entries()], settings.concurrency, async ([index, outcome]) => {
    judged[index] = {
      ...outcome,
      verdict: await judge(model, questions[index] as Question, outcome.answer, reporting.signal),
    };
    reporting.onProgress?.({ task: "judging", done: ++done, total: outcomes.length });
  });
  return judged;
}
