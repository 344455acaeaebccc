/** How often a model derives the labelled answer. */
import type { z } from "zod";
import { InputError } from "../errors.ts";
import { loadModel, type Model } from "../models/model.ts";
import { sample } from "../models/sample.ts";
import type { Reporting } from "../progress.ts";
import { parse } from "../validate.ts";
import { type Example, readExamples } from "./examples.ts";
import { evaluateSettings } from "./settings.ts";
import { calculator, questionOf } from "./task.ts";
import { parseTrace } from "./trace.ts";
import { equal, tidy } from "./values.ts";

export type EvaluateOptions = z.input<typeof evaluateSettings> & Reporting;

export interface Prediction {
  id: string;
  completion: string;
  answer: string;
  correct: boolean;
}

export interface Evaluation {
  /** From 0 to 1. */
  accuracy: number;
  count: number;
  predictions: Prediction[];
}

const examplesPerCall = 64;

export async function evaluate({ signal, onProgress, ...options }: EvaluateOptions): Promise<Evaluation> {
  const { data, split, limit, plain, maxTokens, ...settings } = parse(evaluateSettings, options, "eval");
  const examples = (await readExamples(data, { split, preferredSplit: "test" })).slice(0, limit);
  await using model = await loadModel({ ...settings, signal, onProgress });
  return await evaluateOn(model, examples, { plain, maxTokens, signal, onProgress });
}

/** Greedy. The model sees the pages and the field, and nothing of the label. */
export async function evaluateOn(
  model: Model,
  examples: Example[],
  { plain, maxTokens, signal, onProgress }: { plain?: boolean; maxTokens?: number } & Reporting,
): Promise<Evaluation> {
  const questions = [];
  for (const example of examples) {
    const prepared = await model.prepare([questionOf(example)]).catch((error) => {
      throw InputError.at(example.source, error);
    });
    questions.push({ ...prepared, example });
  }
  // A page's fields go together, wherever they stand in the file.
  questions.sort((a, b) => `${a.example.images}`.localeCompare(`${b.example.images}`, "en"));

  const predictions = new Map<Example, Prediction>();
  for (let start = 0; start < questions.length; start += examplesPerCall) {
    onProgress?.({ task: "evaluating", done: start, total: questions.length });
    const prompts = await model.load(questions.slice(start, start + examplesPerCall));
    const options = { maxTokens, signal, assistant: plain ? undefined : calculator };
    const replies = await sample(
      model,
      prompts.map((prompt) => ({ prompt, key: [] })),
      options,
    );
    for (const [index, { example }] of prompts.entries())
      predictions.set(example, judge(example, replies[index]?.[0]?.text ?? ""));
  }
  onProgress?.({ task: "evaluating", done: questions.length, total: questions.length });

  const inOrder = examples.flatMap((example) => predictions.get(example) ?? []);
  return {
    accuracy: inOrder.filter(({ correct }) => correct).length / inOrder.length,
    count: inOrder.length,
    predictions: inOrder,
  };
}

/** An untuned model knows nothing of the trace's tags, so a reply that is just the value counts too. */
function judge({ id, answer: label }: Example, completion: string): Prediction {
  const answer = parseTrace(completion).answer ?? tidy(completion).replace(/\.$/, "");
  return { id, completion, answer, correct: equal(answer, label) };
}
