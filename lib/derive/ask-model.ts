/** Has a model write traces for fields of pages, and picks one for each field. `extract` and `eval` both go through here. */

import { digest } from "../journal.ts";
import type { Model, Prepared } from "../models/model.ts";
import { type Completion, sample } from "../models/sample.ts";
import { sum } from "../numbers.ts";
import { reconcile } from "./columns/reconcile.ts";
import { calculator } from "./task.ts";

export interface Asking {
  /** With one, the likeliest tokens are taken. More are drawn at temperature 1, and vote. */
  samples: number;
  plain: boolean;
  maxTokens: number;
  signal?: AbortSignal;
}

/** The sequences of one call: enough to keep the engine full, and few enough to save progress often. */
export const sequencesPerCall = 96;

/** Each question's replies. With checked decoding, columns are also reconciled with their printed sums. */
export async function askModel(model: Model, questions: Prepared[], asking: Asking): Promise<Completion[][]> {
  const ask = (some: Prepared[], changes?: Partial<Asking>) => draw(model, some, { ...asking, ...changes });
  const replies = await ask(questions);
  return asking.plain ? replies : reconcile(model, questions, replies, ask);
}

/** A prompt's random draws follow from its own pictures and tokens, so they do not depend on what else is asked. */
async function draw(
  model: Model,
  questions: Prepared[],
  { samples, plain, maxTokens, signal }: Asking,
): Promise<Completion[][]> {
  const requests = (await model.load(questions)).map((prompt) => ({
    prompt,
    key: [Number.parseInt(digestOfPrompt(prompt).slice(0, 12), 16)],
  }));
  const options = {
    samples,
    maxTokens,
    signal,
    temperature: samples > 1 ? 1 : 0,
    assistant: plain ? undefined : calculator,
  };
  return sample(model, requests, options);
}

export function digestOfPrompt({ tokens, pictures }: Prepared): string {
  return digest(JSON.stringify([tokens, pictures.map((picture) => [picture.digest, picture.steps])]));
}

/** Changes with anything besides the prompt that could change a reply. It reads the whole adapter, so it is only for keys that are stored. */
export function digestOfAsking(model: Model, { samples, plain, maxTokens }: Asking): Promise<string> {
  return model.digest(samples, plain, maxTokens);
}

/**
 * The likeliest of the replies that say what most of them say. A reply without a ballot cannot win, unless none has one.
 * Confidence is that share of the votes or, for a single reply, the probability that the model gave it.
 */
export function vote<Reply extends Pick<Completion, "logprobs">>(
  replies: Reply[],
  ballotOf: (reply: Reply) => string | undefined,
): { winner: Reply; confidence: number } {
  const ballots = replies.map(ballotOf);
  const counts = new Map<string | undefined, number>();
  for (const ballot of ballots) counts.set(ballot, ballot === undefined ? 0 : (counts.get(ballot) ?? 0) + 1);
  const { winner, votes, logprob } = replies
    .map((reply, index) => ({ winner: reply, votes: counts.get(ballots[index]) ?? 0, logprob: sum(reply.logprobs) }))
    .reduce((best, each) => ((each.votes - best.votes || each.logprob - best.logprob) > 0 ? each : best));
  return { winner, confidence: (votes / replies.length) * (replies.length === 1 ? Math.exp(logprob) : 1) };
}
