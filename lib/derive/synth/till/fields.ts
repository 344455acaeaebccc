/** What is asked of a till receipt: fields that pick from its line amounts, and its printed sums. */
import type { Column } from "../../columns/pick.ts";
import { printedTotals } from "../../columns/reconcile.ts";
import { labelOn, type WorkingName } from "../../columns/workings.ts";
import { compileFormula } from "../../formula.ts";
import { type Label, traceOf } from "../../label.ts";
import type { Wordings, Writer } from "../writer.ts";

/** Fields of one page all read the same column, so more pages teach more than more fields do. */
const fieldsPerPage = 2;
const numberWords = ["zero", "one", "two", "three", "four"];
const reminder = "Count each item row once, at the amount charged for it, and leave out totals, tax and payments.";

type Question = [key: string, pick: string, working: WorkingName, ...descriptions: Wordings];

function questions({ random }: Writer, values: string[]): Question[] {
  const count = random.pick([2, 3, 3, 3, 4]);
  const n = numberWords[count];
  const bound = Math.ceil(Number(random.pick(values)) + random.pick([0.01, -1]));
  const lines = random.pick(["", "_lines"]);
  const limit = bound.toFixed(2);
  const some = (word: string, other: string, phrase: string): Question => [
    `sum_${random.pick([`${word}_${n}`, `${n}_${word}`])}${lines}`,
    `${word} ${count}`,
    "sum",
    `The sum of the ${phrase} line amounts.`,
    `Add up the amounts of the ${phrase} item lines.`,
    `What the ${n} ${other} rows come to.`,
  ];
  const ofAll: Question[] = [
    [
      "line_mean",
      "all",
      "mean",
      "The mean of the line amounts.",
      "The average amount of an item line.",
      "What a row costs on average.",
    ],
    [
      "line_range",
      "all",
      "range",
      "The largest line amount less the smallest.",
      "The range of the line amounts.",
      "The gap between the dearest and cheapest rows.",
    ],
    [
      "first_doubled",
      "all",
      "firstDoubled",
      "The sum of the line amounts, with the first doubled.",
      "What the lines add up to if the first is charged twice.",
      "The rows' sum when the top one counts double.",
    ],
    [
      "largest_minus_others",
      "all",
      "largestMinusRest",
      "The largest line amount minus all the others.",
      "By how much the largest line exceeds the sum of the other lines.",
      "The dearest row less the rest.",
    ],
    [
      "line_count",
      "all",
      "count",
      "The number of item lines.",
      "Count the line amounts.",
      "How many rows were charged?",
    ],
  ];
  const bounded = Object.entries({ above: "more than", below: "less than" }).flatMap(([side, synonym]): Question[] => [
    [
      `sum${lines}_${side}_${bound}`,
      `${side} ${limit}`,
      "sum",
      `The sum of the line amounts ${side} ${limit}.`,
      `Add up the lines of ${synonym} ${limit}.`,
      `What the rows priced ${side} ${limit} come to.`,
    ],
    [
      `count${lines}_${side}_${bound}`,
      `${side} ${limit}`,
      "count",
      `How many line amounts are ${side} ${limit}.`,
      `The number of lines of ${synonym} ${limit}.`,
      `Tally the rows priced ${side} ${limit}.`,
    ],
  ]);
  const placed: Question[] = [
    some("first", "top", `first ${n}`),
    some("last", "bottom", `last ${n}`),
    some("largest", "dearest", `${n} largest`),
    some("smallest", "cheapest", `${n} smallest`),
    [
      "first_two_minus_last",
      "first 2 and last 1",
      "minusLast",
      "The first two line amounts together, minus the last.",
      "The sum of the first two lines less the last line.",
      "The top two rows, less the bottom one.",
    ],
  ];
  return [...ofAll, ...bounded, ...placed];
}

/** `totals` end with what is payable. */
export function askTill(writer: Writer, values: string[], totals: string[]) {
  const { random } = writer;
  const field = (key: string, ...descriptions: Wordings) => ({
    key,
    description: writer.say(...descriptions) + (random.chance(0.15) ? ` ${reminder}` : ""),
  });
  const possible: Label[] = questions(writer, values).flatMap(([key, pick, working, ...descriptions]) => {
    const label = labelOn({ values, pick }, working);
    return label ? { field: field(key, ...descriptions), ...label } : [];
  });

  const ends: Column = { values, pick: "first 1 and last 1" };
  const evidence = [values[0] ?? "", values.at(-1) ?? "", totals.at(-1) ?? ""];
  if (values.length > 2) {
    const rest = field(
      "total_minus_ends",
      "The total payable, minus the first and the last line amount.",
      "The final total less the first line and the last line.",
      "What is left of the bill without its top and bottom rows.",
    );
    possible.push({ field: rest, column: ends, evidence, ...compileFormula("x3 - x1 - x2", evidence) });
  }
  const printed = { field: printedTotals, evidence: totals, steps: [], formula: "last" };
  const labels = [...random.sample(possible, fieldsPerPage), printed];
  return labels.map((label) => ({
    field: label.field,
    kind: label.steps.length > 0 ? "column" : "printed",
    synthetic: true,
    ...traceOf(label),
  }));
}
