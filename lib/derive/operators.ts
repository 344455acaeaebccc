/** The table of operators, which drives rendering, parsing, rewards and checking. */
import Big from "big.js";
import { equal, longestNumber, placesOf, toNumber } from "./values.ts";

export interface Operator {
  /** What each operand must be. A whole number is an integer that is not negative. */
  takes: readonly ("number" | "whole number" | "value")[];
  /** Written between the operands. An operator without one is written as a call. */
  symbol?: string;
  commutative?: boolean;
  associative?: boolean;
  /** The exact result, if there is one. An operator without this is a judgement of the page, answered yes or no. */
  compute?: (a: Operand, b: Operand) => string | undefined;
}

interface Operand {
  text: string;
  number: Big;
}

const pair = ["number", "number"] as const;
const anyOrder = { takes: pair, commutative: true, associative: true };

const table = {
  add: { ...anyOrder, symbol: "+", compute: arithmetic((a, b) => a.plus(b)) },
  sub: { takes: pair, symbol: "-", compute: arithmetic((a, b) => a.minus(b)) },
  mul: { ...anyOrder, symbol: "*", compute: arithmetic((a, b) => a.times(b)) },
  div: { takes: pair, symbol: "/", compute: arithmetic(divide) },
  max: { ...anyOrder, compute: (a, b) => (a.number.gte(b.number) ? a : b).text },
  min: { ...anyOrder, compute: (a, b) => (a.number.lte(b.number) ? a : b).text },
  round: { takes: ["number", "whole number"], compute: (a, places) => round(a.number, places.number.toNumber()) },
  count: { takes: ["whole number", "value"], compute: (tally) => tally.number.plus(1).toFixed() },
  match: { takes: ["value", "value"] },
  is_checked: { takes: ["value"] },
} satisfies Record<string, Operator>;

export type OperatorName = keyof typeof table;
export const operators: Record<OperatorName, Operator> = table;
export const operatorNames = Object.keys(table) as OperatorName[];

export interface Operation {
  op: OperatorName;
  args: string[];
}

export interface Step extends Operation {
  result: string;
}

/** Whether the operands are of the number and kinds that the operator takes. */
export function fits({ op, args }: Operation): boolean {
  const { takes } = operators[op];
  return (
    args.length === takes.length &&
    args.every((arg, position) => {
      if (takes[position] === "value") return arg !== "";
      const number = toNumber(arg);
      return number !== undefined && (takes[position] === "number" || (number.gte(0) && number.eq(number.round())));
    })
  );
}

/** The exact result. There is none for a judgement, for operands that do not fit, or for a division by zero. */
export function compute(operation: Operation): string | undefined {
  if (!fits(operation)) return undefined;
  const [a = "", b = ""] = operation.args;
  return operators[operation.op].compute?.(operand(a), operand(b));
}

/** Whether the result follows from the operands. A judgement cannot be recomputed: it only has to be yes or no. */
export function holds(step: Step): boolean {
  const allowed = operators[step.op].compute ? [compute(step)] : ["yes", "no"];
  return fits(step) && allowed.some((result) => result !== undefined && equal(result, step.result));
}

function operand(text: string): Operand {
  return { text, number: toNumber(text) ?? new Big(0) };
}

/** A result keeps its operands' decimal places, and has more only where it needs them: 9.80 * 2 = 19.60. */
function arithmetic(apply: (a: Big, b: Big) => Big | undefined) {
  return (a: Operand, b: Operand): string | undefined => {
    const result = apply(a.number, b.number);
    return result?.toFixed(Math.max(placesOf(a.text), placesOf(b.text), placesOf(result.toFixed())));
  };
}

// A quotient that ends does so within log2(divisor) places of the dividend's last, so this is always enough.
const LongDivision = Big();
LongDivision.DP = 5 * longestNumber;
LongDivision.RM = Big.roundDown;

function divide(a: Big, b: Big): Big | undefined {
  if (b.eq(0)) return undefined;
  const quotient = new LongDivision(a).div(b);
  return quotient.times(b).eq(a) ? quotient : quotient.round(6, Big.roundHalfUp);
}

function round(number: Big, places: number): string | undefined {
  return places < longestNumber ? number.round(places, Big.roundHalfUp).toFixed(places) : undefined;
}

/** A percentage is multiplied and divided without its sign: `200 * 15%` reads as 30, but 15% counts as 15. */
export function asOperand(op: OperatorName, value: string): string {
  return op === "mul" || op === "div" ? value.replace(/ ?[%％]/, "") : value;
}
