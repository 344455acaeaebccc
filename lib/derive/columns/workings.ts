/** What a field may do with the values that it picks. Each working is a formula for any number of them. */
import { compileFormula } from "../formula.ts";
import type { Step } from "../operators.ts";
import { placesOf, toNumber } from "../values.ts";
import { applyPick, type Column } from "./pick.ts";

interface Working {
  formula(values: string[]): string;
  /** Seldom done to a part of a column, so a label that does it shows the whole. */
  ofWhole?: boolean;
}

const names = (values: string[]) => values.map((_, place) => `x${place + 1}`);

function largestMinusRest(values: string[]): string {
  const numbers = values.map(toNumber);
  const largest = numbers.findIndex((one) => numbers.every((other) => one && other && one.gte(other)));
  return `x${largest + 1} - (${names(values).toSpliced(largest, 1).join(" + ")})`;
}

const table = {
  sum: { formula: () => "sum" },
  count: { formula: () => "count" },
  mean: { formula: () => "mean", ofWhole: true },
  range: { formula: () => "max - min", ofWhole: true },
  firstDoubled: { formula: (values) => names(values).with(0, "x1 * 2").join(" + "), ofWhole: true },
  largestMinusRest: { formula: largestMinusRest, ofWhole: true },
  minusLast: { formula: (values) => `${names(values).slice(0, -1).join(" + ")} - last` },
} satisfies Record<string, Working>;

export type WorkingName = keyof typeof table;
export const workings: Record<WorkingName, Working> = table;

export function work(name: WorkingName, values: string[]): { steps: Step[]; answer: string } | undefined {
  const fits = values.length > 1 && values.every(toNumber);
  return fits ? compileFormula(workings[name].formula(values), values) : undefined;
}

/**
 * The label of a field on a column. There is none where the question would be odd: its pick leaves nothing out, or
 * its answer needs a rounding that nobody has described.
 */
export function labelOn(column: Column, name: WorkingName) {
  const evidence = applyPick(column) ?? [];
  const worked = work(name, evidence);
  if (!worked || (column.pick !== "all" && evidence.length === column.values.length)) return undefined;
  return evidence.some((value) => placesOf(value) >= placesOf(worked.answer))
    ? { column, evidence, ...worked }
    : undefined;
}
