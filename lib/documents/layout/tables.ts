/** Finds tables among a column's rows by their alignment alone, so that they need no rules. */
import { type Box, sharedWidth, union, type Word, widthOf } from "../geometry.ts";
import { type Row, textOf } from "./runs.ts";

/** How many rows from `start` make a table, or 0. A lone run may stand between its rows: a heading, or a cell's next line. */
export function tableLength(rows: Row[], start: number): number {
  let [end, split, widest] = [start, 0, 0];
  let box = rows[start]?.box as Box;
  for (let index = start; index < rows.length && index < end + 3; index++) {
    const [row, above] = [rows[index] as Row, rows[index - 1]];
    const size = row.runs[0]?.size ?? 0;
    if (index > start && above && row.box[1] - above.box[3] > 2.5 * size) break;
    if (row.runs.length === 1) {
      if (index === start || row.runs[0]?.whole || widthOf(row.box) > 0.7 * widthOf(box)) break;
    } else if (isJustified(row)) break;
    else [end, split, widest, box] = [index + 1, split + 1, Math.max(widest, row.runs.length), union(box, row.box)];
  }
  return split >= (widest > 2 ? 2 : 3) ? end - start : 0;
}

/** A line of prose whose spaces have been stretched. */
function isJustified({ runs }: Row): boolean {
  const gaps = runs.slice(1).map((run, index) => (run.box[0] - (runs[index]?.box[2] ?? 0)) / run.size);
  const words = runs.flatMap((run) => run.words);
  return Math.max(...gaps) < 1.5 && words.filter(({ text }) => /^\p{Ll}/u.test(text)).length > 0.5 * words.length;
}

/** Every row has a cell for every column. A cell that spans several stands in the first that it covers. */
export function cellsOf(rows: Row[]): string[][] {
  // Fuller rows go first, so that a heading over several columns does not join them.
  const columns: Box[] = [];
  for (const { box } of rows.toSorted((a, b) => b.runs.length - a.runs.length).flatMap(({ runs }) => runs)) {
    const [only, ...others] = columns.filter((column) => sharedWidth(column, box) > 0);
    if (!only) columns.push(box);
    else if (others.length === 0) columns[columns.indexOf(only)] = union(only, box);
  }
  columns.sort((a, b) => a[0] - b[0]);

  const table = rows.map(({ runs }) => {
    const cells = columns.map((): Word[] => []);
    for (const { box, words } of runs)
      cells[columns.findIndex((column) => sharedWidth(column, box) > 0)]?.push(...words);
    return cells.map((words) => textOf(words));
  });
  return joinHeadings(table, columns);
}

/** A centred heading may miss its right-aligned numbers, and so get a column to itself. It joins the nearer one that has room. */
function joinHeadings(table: string[][], columns: Box[]): string[][] {
  for (let index = columns.length - 1; index >= 0; index--) {
    const filled = table.filter((row) => row[index]);
    if (table.slice(3).some((row) => row[index]) || table.length < 4) continue;
    const gapTo = (other: number) => -sharedWidth(columns[index] as Box, columns[other] as Box);
    const [other] = [index - 1, index + 1]
      .filter((each) => columns[each] && filled.every((row) => !row[each]))
      .sort((a, b) => gapTo(a) - gapTo(b));
    if (other === undefined) continue;
    for (const row of filled) row[other] = row[index] ?? "";
    for (const list of [...table, columns]) list.splice(index, 1);
  }
  return table;
}
