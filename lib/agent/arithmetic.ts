/** Holds an Integrate step's arithmetic to DocMIDE's rules: exact results, from numbers that were seen. */
import { findFault } from "../derive/check.ts";
import { compute, type Step } from "../derive/operators.ts";
import { parseTrace } from "../derive/trace.ts";
import { equal, keyOf, numbersIn, toNumber } from "../derive/values.ts";
import { bareAnswer } from "./state.ts";

export interface Working {
  answer: string;
  steps: Step[];
  /** Why the steps cannot be trusted. */
  fault?: string;
}

/** A hosted model does its own sums, so each is done again, and a corrected result is carried through the later steps. */
export function readWorking(reply: string, question: string, seen: string[]): Working {
  const trace = parseTrace(reply);
  const corrected = new Map<string, string>();
  const latest = (value: string) => corrected.get(keyOf(value)) ?? value;
  const steps = trace.steps.flatMap(({ op, args, result }): Step[] => {
    const operation = { op, args: args.map(latest) };
    const exact = compute(operation);
    if (exact === undefined) return [];
    corrected.set(keyOf(bareAnswer(result)), exact);
    return [{ ...operation, result: exact }];
  });

  const last = steps.at(-1);
  const line = reply.trim().split("\n").at(-1) ?? "";
  const stated = bareAnswer(trace.answer ?? (last && line.includes("=") ? last.result : line));
  if (!last) return { answer: stated, steps };
  // An answer keeps its unit, and one that already is the exact result stays as it is.
  const mended = (number: string) => (equal(number, last.result) ? number : latest(number));
  const answer = toNumber(stated) ? mended(stated) : stated.replace(/(?<![\d.,])\d[\d,]*(?:\.\d+)?/, mended);
  // A cell such as (12.00) is a number as it stands.
  const evidence = seen.flatMap((text) => [...numbersIn(text), ...text.split(/\s+/).filter(toNumber)]);
  // A mean divides by how many values it added.
  const counts = Array.from({ length: steps.length + 2 }, (_, count) => count).join(" ");
  return { answer, steps, fault: findFault({ evidence, steps, answer: last.result }, `${question} ${counts}`) };
}
