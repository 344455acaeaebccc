/** From a trace's text to a value of the field's type. What does not fit throws an InputError with the reason. */
import { equal, fold, toNumber } from "../derive/values.ts";
import { InputError } from "../errors.ts";
import { toDate } from "./dates.ts";
import type { Column } from "./schema.ts";

export type Cell = number | string | boolean;
export type Row = Record<string, Cell | null>;
export type Value = Cell | Row[];

const truths = new Map([
  ["yes", true],
  ["true", true],
  ["no", false],
  ["false", false],
]);

export function toCell(text: string, { type, choices = [], dateOrder }: Column): Cell {
  const refuse = (expected: string): never => {
    throw new InputError(`"${text}" is not ${expected}`);
  };
  if (type === "date") return toDate(text, dateOrder);
  if (type === "boolean") return truths.get(fold(text)) ?? refuse("yes or no");
  if (type === "choice") return choices.find((choice) => equal(choice, text)) ?? refuse(`one of ${choices.join(", ")}`);
  if (type !== "number") return text;
  const number = toNumber(text) ?? refuse("a number");
  return number.eq(number.toNumber()) ? number.toNumber() : refuse("short enough for a number: make the field text");
}

/** A row is one line of evidence, with `|` between its cells. */
export function cellsOf(line: string): string[] {
  return line.split("|").map((cell) => cell.trim());
}

export function toRow(line: string, columns: Column[], read = (printed: string) => printed): Row {
  const cells = cellsOf(line);
  if (cells.length !== columns.length) throw new InputError(`the row "${line}" does not have ${columns.length} cells`);
  return Object.fromEntries(
    columns.map((column, index) => [
      column.key,
      cells[index] ? toCell(column.type === "number" ? read(cells[index]) : cells[index], column) : null,
    ]),
  );
}
