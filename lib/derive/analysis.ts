/** What a set of predictions shows: accuracy by group with its uncertainty, the evidence found, and why answers were missed. */
import { distance } from "fastest-levenshtein";
import { sum } from "../numbers.ts";
import type { Example } from "./examples.ts";
import { holds } from "./operators.ts";
import { isAbsent, type Reading } from "./reading.ts";
import { fold, overlap, without } from "./values.ts";

export type Miss = "format" | "misread" | "wrong evidence" | "arithmetic" | "skipped step";

export interface Judged {
  example: Example;
  reading: Reading;
  correct: boolean;
}

export interface Accuracy {
  /** From 0 to 1. */
  accuracy: number;
  count: number;
  /** At 95%, from resampling whole documents, because one document's fields tend to fail together. */
  interval: [number, number];
}

export interface Analysis extends Accuracy {
  byKind: Record<string, Accuracy>;
  /** By the number of steps in the label. */
  byLength: Record<string, Accuracy>;
  bySource: Record<string, Accuracy>;
  /** Over the more confident half of the examples. */
  confidentHalf: Accuracy;
  evidence: { precision: number; recall: number };
  misses: Partial<Record<Miss, number>>;
}

export function analyse(all: Judged[]): Analysis {
  const by = (nameOf: (example: Example) => string) =>
    Object.fromEntries(
      [...sortedGroups(all, ({ example }) => nameOf(example))].map(([name, some]) => [name, accuracyOf(some)]),
    );
  const pieces = (side: "example" | "reading") => Math.max(1, sum(all.map((each) => each[side].evidence.length)));
  const found = sum(all.map(({ example, reading }) => overlap(example.evidence, reading.evidence)));
  const wrong = all.filter(({ correct }) => !correct);
  const byConfidence = all.toSorted((a, b) => b.reading.confidence - a.reading.confidence);
  return {
    ...accuracyOf(all),
    byKind: by(kindOf),
    byLength: by(({ steps: { length } }) =>
      length < 3 ? `${length} steps` : length < 6 ? "3 to 5 steps" : "6 or more steps",
    ),
    bySource: by(({ synthetic }) => (synthetic ? "synthetic" : "real")),
    confidentHalf: accuracyOf(byConfidence.slice(0, Math.ceil(all.length / 2))),
    evidence: { precision: found / pieces("reading"), recall: found / pieces("example") },
    misses: Object.fromEntries([...sortedGroups(wrong, classifyMiss)].map(([miss, some]) => [miss, some.length])),
  };
}

/** The first thing that went wrong, in the order of the trace. */
export function classifyMiss({ example, reading }: Judged): Miss {
  if (reading.answer === "" || (reading.evidence.length === 0 && !isAbsent(reading))) return "format";
  const [missing, stray] = [without(example.evidence, reading.evidence), without(reading.evidence, example.evidence)];
  const isMisread = (value: string, index: number) => distance(fold(value), fold(stray[index] ?? "")) <= 1;
  if (missing.length + stray.length > 0)
    return missing.length === stray.length && missing.every(isMisread) ? "misread" : "wrong evidence";
  return reading.steps.every(holds) ? "skipped step" : "arithmetic";
}

function kindOf({ kind, evidence, steps }: Example): string {
  const operators = [...new Set(steps.map(({ op }) => op))].sort().join(", ");
  return kind ?? (operators || (evidence.length > 0 ? "printed" : "absent"));
}

const resamples = 1000;

function accuracyOf(some: Judged[]): Accuracy {
  const documents = [...sortedGroups(some, ({ example }) => `${example.images}`).values()].map((fields) => ({
    right: fields.filter(({ correct }) => correct).length,
    count: fields.length,
  }));
  const share = (drawn: typeof documents) =>
    sum(drawn.map(({ right }) => right)) / sum(drawn.map(({ count }) => count));
  // Lehmer's generator, so that the same predictions always get the same interval.
  let state = 12345;
  const draw = () => {
    state = (state * 48271) % 2147483647;
    return documents[state % documents.length] ?? [];
  };
  const shares = Array.from({ length: resamples }, () => share(documents.flatMap(draw))).sort((a, b) => a - b);
  return {
    accuracy: share(documents),
    count: some.length,
    interval: [shares[0.025 * resamples] ?? 0, shares[0.975 * resamples - 1] ?? 1],
  };
}

/** In the order of their names. */
function sortedGroups<T>(items: T[], nameOf: (item: T) => string): Map<string, T[]> {
  return new Map([...Map.groupBy(items, nameOf)].sort(([a], [b]) => a.localeCompare(b, "en")));
}
