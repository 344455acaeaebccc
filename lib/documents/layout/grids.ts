/** Finds tables by their rules, which lets a cell have several lines. */
import { type Box, heightOf, holdsMiddleOf, type Word, widthOf } from "../geometry.ts";
import { clustersOf } from "./figures.ts";
import { textOf } from "./runs.ts";

export interface Grid {
  box: Box;
  rows: string[][];
}

/** In points: rules that are nearer than this are one. */
const slack = 3;

export function gridsOf(rules: Box[], words: Word[]): Grid[] {
  return clustersOf(rules, slack).flatMap((box) => {
    const own = rules.filter((rule) => holdsMiddleOf(box, rule));
    const uprights = own.filter((rule) => heightOf(rule) > Math.max(slack, widthOf(rule)));
    const xs = distinct([box[0], box[2], ...uprights.map((rule) => rule[0])]);
    const ys = distinct([box[1], box[3], ...own.filter((rule) => widthOf(rule) > 4 * slack).map((rule) => rule[1])]);
    if (xs.length < 3 || ys.length < 3) return [];

    const cells = ys.slice(1).map(() => xs.slice(1).map((): Word[] => []));
    for (const word of words.filter((each) => holdsMiddleOf(box, each.box))) {
      const [x, y] = [(word.box[0] + word.box[2]) / 2, (word.box[1] + word.box[3]) / 2];
      // A cell that spans columns stands in the first of them.
      const walls = uprights.filter((rule) => rule[0] < x && rule[1] <= y && rule[3] >= y);
      const wall = Math.max(box[0], ...walls.map((rule) => rule[0]));
      cells[ys.findLastIndex((top) => top <= y)]?.[xs.findLastIndex((left) => left <= wall)]?.push(word);
    }
    const filled = cells.filter((row) => row.some((cell) => cell.length > 0));
    const rows = filled.map((row) =>
      row.filter((_, column) => filled.some((each) => each[column]?.length)).map((cell) => textOf(cell)),
    );
    return isTable(rows) ? [{ box, rows }] : [];
  });
}

function distinct(values: number[]): number[] {
  const kept: number[] = [];
  for (const value of values.sort((a, b) => a - b)) if (value > (kept.at(-1) ?? -Infinity) + slack) kept.push(value);
  return kept;
}

/** Not a chart's grid, a page's frames, or a table with several rows of numbers between its rules. */
function isTable(rows: string[][]): boolean {
  const texts = rows.flat().filter(Boolean);
  const crowded = texts.filter((text) => /^[^\p{L}]*\d [^\p{L}]*\d[^\p{L}]*$/u.test(text) || text.length > 1000);
  const split = rows.filter((row) => row.filter(Boolean).length > 1);
  return split.length > 1 && texts.length > 0.25 * rows.flat().length && crowded.length < 0.15 * texts.length;
}
