/** What a model's replies about one field of one page amount to: a checked trace, or the reason that there is none. */
import type { Completion } from "../models/sample.ts";
import { vote } from "./ask-model.ts";
import { findFault } from "./check.ts";
import { absent, parseTrace, type Trace } from "./trace.ts";
import { equal, keyOf } from "./values.ts";

export type Reading = Omit<Trace, "plan"> & {
  completion: string;
  confidence: number;
  /** Why the trace must not be used. */
  fault?: string;
};

export type Reply = Pick<Completion, "text" | "finish" | "logprobs">;

/** With `evidenceOnly`, the caller works the answer out itself, so the model's steps and answer do not matter. */
export function readReplies(replies: Reply[], description: string, evidenceOnly = false): Reading {
  const readings = replies.map((reply) => ({ ...reply, reading: readReply(reply, description, evidenceOnly) }));
  const { winner, confidence } = vote(readings, ({ reading: { fault, evidence, answer } }) =>
    fault ? undefined : JSON.stringify((evidenceOnly ? evidence : [answer]).map(keyOf)),
  );
  return { ...winner.reading, confidence };
}

export function isAbsent({ evidence, steps, answer, fault }: Reading): boolean {
  return !fault && evidence.length + steps.length === 0 && equal(answer, absent);
}

function readReply({ text, finish }: Reply, description: string, evidenceOnly: boolean): Omit<Reading, "confidence"> {
  const { evidence, steps, answer } = parseTrace(text);
  const trace = { evidence, steps, answer: answer ?? "", completion: text };
  if (evidenceOnly && evidence.length > 0) return trace;
  if (answer === undefined)
    return { ...trace, fault: finish === "length" ? "the reply ran out of tokens" : "the reply is not a trace" };
  // Steps on constants alone would pass the check below, with nothing from the page in them.
  if (evidence.length === 0 && (steps.length > 0 || !equal(answer, absent)))
    return { ...trace, fault: "the reply lists no evidence" };
  return { ...trace, fault: findFault(trace, description) };
}
