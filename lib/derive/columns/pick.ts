/** Picks, such as `largest 3`: how a field chooses its evidence from a column of numbers. */
import type Big from "big.js";
import { toNumber } from "../values.ts";

export interface Column {
  /** Top to bottom, as printed. */
  values: string[];
  pick: string;
}

type Row = { number: Big; place: number };

const ascending = (rows: Row[]) => rows.toSorted((a, b) => a.number.cmp(b.number));
const descending = (rows: Row[]) => rows.toSorted((a, b) => b.number.cmp(a.number));

/** Each takes a number of rows. Of equal values, the higher on the page goes first. */
const orders: Record<string, (rows: Row[]) => Row[]> = {
  first: (rows) => rows,
  last: (rows) => rows.toReversed(),
  largest: descending,
  smallest: ascending,
};
/** Each takes a bound, and is strict. */
const signs: Record<string, number> = { above: 1, below: -1 };

/** The values that any of the pick's clauses chooses, in their own order. Nothing if it is no pick of numbers. */
export function applyPick({ values, pick }: Column): string[] | undefined {
  const rows = values.map((value, place) => ({ number: toNumber(value), place }));
  if (!rows.every((row): row is Row => row.number !== undefined)) return undefined;
  const clauses = pick.split(" and ").map((clause) => choose(rows, clause));
  if (clauses.includes(undefined)) return undefined;
  const places = new Set(clauses.flat().map((row) => row?.place));
  return values.filter((_, place) => places.has(place));
}

function choose(rows: Row[], clause: string): Row[] | undefined {
  if (clause === "all") return rows;
  const [, word = "", operand = ""] = /^(first|last|largest|smallest|above|below) (.+)$/.exec(clause) ?? [];
  const [order, bound] = [orders[word], toNumber(operand)];
  if (order) return /^\d+$/.test(operand) ? order(rows).slice(0, Number(operand)) : undefined;
  return bound && rows.filter(({ number }) => number.cmp(bound) === signs[word]);
}

/** Every pick that takes `count` values by their places or sizes. */
export function picksOf(count: number): string[] {
  const ends = Array.from({ length: count - 1 }, (_, index) => `first ${index + 1} and last ${count - index - 1}`);
  return [...Object.keys(orders).map((word) => `${word} ${count}`), ...ends];
}

export function picksAround(bound: string): string[] {
  return Object.keys(signs).map((word) => `${word} ${bound}`);
}
