/** How often a model derives the labelled answer. */

import type { z } from "zod";
import { InputError } from "../errors.ts";
import { digest, Journal } from "../journal.ts";
import { loadModel, type Model } from "../models/model.ts";
import type { Reporting } from "../progress.ts";
import { writeEvaluation } from "../train/run-folder.ts";
import { parse } from "../validate.ts";
import { requireNew } from "../write-once.ts";
import { type Analysis, analyse, classifyMiss, type Judged, type Miss } from "./analysis.ts";
import { type Asking, askModel, digestOfAsking, digestOfPrompt, sequencesPerCall, vote } from "./ask-model.ts";
import { type Example, readExamples } from "./examples.ts";
import { type WithPages, withPages } from "./pages.ts";
import { type Reading, type Reply, readReplies } from "./reading.ts";
import { evaluateSettings } from "./settings.ts";
import { questionOf } from "./task.ts";
import { parseTrace, renderTrace } from "./trace.ts";
import { equal, keyOf, tidy } from "./values.ts";

export type EvaluateOptions = z.input<typeof evaluateSettings> & Reporting;

export interface Prediction {
  id: string;
  /** From the example: its files and page, its field's key, and its labelled trace. */
  images: string[];
  page?: number;
  key: string;
  label: string;
  completion: string;
  answer: string;
  correct: boolean;
  confidence: number;
  /** Why `extract` would give null. */
  fault?: string;
  miss?: Miss;
}

export interface Evaluation extends Analysis {
  predictions: Prediction[];
}

export async function evaluate({ signal, onProgress, ...options }: EvaluateOptions): Promise<Evaluation> {
  const { data, split, limit, progress, out, samples, plain, maxTokens, password, trim, ...settings } = parse(
    evaluateSettings,
    options,
    "eval",
  );
  if (out) await requireNew(out);
  const chosen = (await readExamples(data, { split, preferredSplit: "test" })).slice(0, limit);
  const examples = await withPages(chosen, { password, trim, signal, onProgress });
  const journal = await Journal.open<Reply[]>(progress);
  await using model = await loadModel({ ...settings, signal, onProgress });
  const asking = { samples, plain, maxTokens, lenient: plain };
  const evaluation = await evaluateOn(model, examples, { ...asking, journal, signal, onProgress });
  if (out) await writeEvaluation(out, evaluation);
  return evaluation;
}

/**
 * The model sees the pages and the field, and nothing of the label. An answer counts only if its trace checks, as in
 * `extract`. With `lenient`, any right answer counts, even a bare one from a model that knows nothing of traces.
 */
export async function evaluateOn(
  model: Model,
  examples: WithPages[],
  { lenient, journal, onProgress, ...asking }: Asking & { lenient: boolean; journal?: Journal<Reply[]> } & Reporting,
): Promise<Evaluation> {
  const replies = journal ?? (await Journal.open<Reply[]>());
  const job = replies.file ? await digestOfAsking(model, asking) : "";
  const questions = [];
  for (const example of examples) {
    const prepared = await model.prepare([questionOf({ ...example, images: example.pages })]).catch((error) => {
      throw InputError.at(example.source, error);
    });
    questions.push({ ...prepared, example, key: digest(job, digestOfPrompt(prepared)) });
  }
  // A page's fields go together, wherever they stand in the file.
  const waiting = questions.filter(({ key }) => !replies.get(key));
  waiting.sort((a, b) => `${a.example.images}`.localeCompare(`${b.example.images}`, "en"));

  const size = Math.ceil(sequencesPerCall / asking.samples);
  for (;;) {
    onProgress?.({ task: "evaluating", done: questions.length - waiting.length, total: questions.length });
    const batch = waiting.splice(0, size);
    if (batch.length === 0) break;
    const answers = await askModel(model, batch, asking);
    for (const [index, { key }] of batch.entries())
      await replies.set(
        key,
        (answers[index] ?? []).map(({ text, finish, logprobs }) => ({ text, finish, logprobs })),
      );
  }

  const judged = questions.map(({ example, key }) => judge(example, replies.get(key) ?? [], lenient));
  return { ...analyse(judged), predictions: judged.map(predictionOf) };
}

function judge(example: Example, replies: Reply[], lenient: boolean): Judged {
  const reading = lenient
    ? readLeniently(replies)
    : readReplies(replies, `${example.field.description} ${example.formula ?? ""}`);
  return { example, reading, correct: !reading.fault && equal(reading.answer, example.answer) };
}

function readLeniently(replies: Reply[]): Reading {
  const answerOf = ({ text }: Reply) => parseTrace(text).answer ?? tidy(text).replace(/\.$/, "");
  const { winner, confidence } = vote(replies, (reply) => keyOf(answerOf(reply)));
  const { evidence, steps } = parseTrace(winner.text);
  return { evidence, steps, answer: answerOf(winner), completion: winner.text, confidence };
}

function predictionOf(judged: Judged): Prediction {
  const { completion, answer, confidence, fault } = judged.reading;
  const { correct, example } = judged;
  return {
    id: example.id,
    images: example.images,
    page: example.page,
    key: example.field.key,
    label: renderTrace(example),
    completion,
    answer,
    correct,
    confidence,
    fault,
    miss: correct ? undefined : classifyMiss(judged),
  };
}
