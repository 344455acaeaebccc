/** A page's words as elements in reading order. It goes by geometry and type alone: no model is run. */
import { median, sum } from "../../numbers.ts";
import { around, type Box, holdsMiddleOf, rounded, sharedWidth, type Word, widthOf } from "../geometry.ts";
import type { Layer } from "../pdfium/layer.ts";
import { openingOf } from "../references.ts";
import { columnsOf } from "./columns.ts";
import { figuresOf } from "./figures.ts";
import { gridsOf } from "./grids.ts";
import { type Row, type Run, rowsOf, runsOf, textOf } from "./runs.ts";
import { Slant } from "./slant.ts";
import { cellsOf, tableLength } from "./tables.ts";

export interface Element {
  /** `p3e2` is page 3's second element. The same file always gives the same ids. */
  id: string;
  type: "heading" | "paragraph" | "table" | "figure" | "equation" | "caption";
  box: Box;
  /** A table's has a line a row, with ` | ` between cells. A figure's is the words within it. */
  text: string;
  rows?: string[][];
}

type Found = Omit<Element, "id">;

/** What the page's running text is like. */
interface Body {
  size: number;
  isBold: boolean;
  /** OCR's sizes are rough. */
  sizeTolerance: number;
  isCompound(word: string): boolean;
}

export function elementsOf(page: number, layer: Layer, isScan: boolean): Element[] {
  const slant = new Slant(layer.words);
  const words = layer.words.map((word) => slant.level(word));
  const plain = (text: string) => text.toLowerCase().replace(/\p{P}+$/u, "");
  const compounds = new Set(words.filter(({ text }) => text.includes("-")).map(({ text }) => plain(text)));
  const body: Body = {
    size: median(words.map((word) => word.size)),
    isBold: words.filter(({ bold }) => bold).length > 0.5 * words.length,
    sizeTolerance: isScan ? 1.35 : 1.12,
    isCompound: (word) => compounds.has(plain(word)),
  };

  const whole = (box: Box, whole: Run["whole"]): Run => ({ box, words: [], size: body.size, whole });
  const grids = gridsOf(layer.rules, words).map(({ box, rows }) => whole(box, { type: "table", rows }));
  const marks = layer.marks.filter((mark) => !grids.some(({ box }) => holdsMiddleOf(box, mark)));
  const wholes = [...grids, ...figuresOf(marks, words, layer).map((box) => whole(box, { type: "figure" }))];
  const [upright, sideways]: [Word[], Word[]] = [[], []];
  for (const word of words)
    (wholes.find(({ box }) => holdsMiddleOf(box, word.box))?.words ?? (word.sideways ? sideways : upright)).push(word);

  const found = columnsOf([...runsOf(upright), ...wholes]).flatMap((column) => readColumn(rowsOf(column), body));
  if (sideways.length > 0)
    found.push({ type: "paragraph", box: around(sideways), text: sideways.map(({ text }) => text).join(" ") });
  return withCharts(found).map((element, index) => ({
    id: `p${page}e${index + 1}`,
    ...element,
    box: rounded(slant.restore(element.box)),
  }));
}

/** A chart of plain bars leaves only its labels, which line up as a table's cells do. Its caption tells them apart. */
function withCharts(found: Found[]): Found[] {
  return found.map((element, index) => {
    const [before, after] = [found[index - 1], found[index + 1]].map(
      (next) => next?.type === "caption" && openingOf(next.text)?.kind,
    );
    const isChart = element.type === "table" && after === "figure" && before !== "table";
    return isChart
      ? { type: "figure", box: element.box, text: (element.rows ?? []).flat().filter(Boolean).join(" ") }
      : element;
  });
}

function tableOf(box: Box, rows: string[][]): Found {
  return { type: "table", box, text: rows.map((cells) => cells.join(" | ")).join("\n"), rows };
}

function readColumn(rows: Row[], body: Body): Found[] {
  const found: Found[] = [];
  const gaps = rows.slice(1).map((row, index) => row.box[1] - (rows[index]?.box[3] ?? 0));
  const leading = Math.min(body.size, gaps.toSorted((a, b) => a - b)[gaps.length >> 2] ?? 0);
  let lines: Row[] = [];
  const endBlock = () => {
    if (lines.length > 0) found.push(blockOf(lines, body));
    lines = [];
  };

  for (let index = 0; index < rows.length; index++) {
    const row = rows[index] as Row;
    const length = isEquation(row) ? 0 : tableLength(rows, index);
    const [{ whole, words }] = row.runs as [Run];
    if (length > 0 || whole || startsBlock(row, lines, leading, body)) endBlock();
    if (whole)
      found.push(whole.rows ? tableOf(row.box, whole.rows) : { type: "figure", box: row.box, text: textOf(words) });
    else if (length === 0) lines.push(row);
    else {
      const table = rows.slice(index, index + length);
      found.push(tableOf(around(table), cellsOf(table)));
      index += length - 1;
    }
  }
  endBlock();
  return found;
}

const wordsIn = (...rows: Row[]) => rows.flatMap(({ runs }) => runs.flatMap(({ words }) => words));
const sizeOf = (...rows: Row[]) => median(wordsIn(...rows).map(({ size }) => size));
const isBold = (...rows: Row[]) => wordsIn(...rows).every(({ bold, text }) => bold || !/\p{L}/u.test(text));

function startsBlock(row: Row, lines: Row[], leading: number, body: Body): boolean {
  const above = lines.at(-1);
  if (!above) return false;
  const [size, before] = [sizeOf(row), sizeOf(above)];
  const isIndented = lines.length > 1 && row.box[0] > above.box[0] + 0.7 * size;
  const endedEarly = above.box[2] < row.box[2] - 2 * size && /[.:?!。：]$/.test(wordsIn(above).at(-1)?.text ?? "");
  return (
    row.box[1] - above.box[3] > Math.max(0, leading) + 0.4 * size ||
    sharedWidth(row.box, above.box) < 0 ||
    Math.max(size / before, before / size) > body.sizeTolerance ||
    (lines.length <= 2 && isBold(...lines) && !isBold(row) && widthOf(above.box) < 0.9 * widthOf(row.box)) ||
    isIndented ||
    endedEarly ||
    isEquation(row) !== isEquation(above) ||
    /^[•▪■●○◦]/.test(wordsIn(row)[0]?.text ?? "")
  );
}

function blockOf(lines: Row[], body: Body): Found {
  const text = textOf(wordsIn(...lines), body.isCompound);
  return { type: typeOf(text, lines, body), box: around(lines), text };
}

function typeOf(text: string, lines: Row[], body: Body): Element["type"] {
  const opening = openingOf(text);
  // "Table 3 shows" starts a sentence, and "Table 3: Results" a caption.
  const isLabel = opening && !/^ ?[,;)]|^ \p{Ll}/u.test(text.slice(opening.span[1]));
  if (isLabel && (opening.kind === "table" || opening.kind === "figure")) return "caption";
  if (lines.every(isEquation)) return "equation";
  const standsOut = sizeOf(...lines) > body.sizeTolerance * body.size || (isBold(...lines) && !body.isBold);
  const isTitle = standsOut || (isLabel && opening.kind === "section") || /^[\p{Lu}\d .,&-]{8,}$/u.test(text);
  return isTitle && lines.length <= 3 && text.length <= 150 && /\p{L}{2}/u.test(text) ? "heading" : "paragraph";
}

/** A relation, with few whole words and some mathematical sign or a number in brackets. */
function isEquation(row: Row): boolean {
  const words = wordsIn(row).map(({ text }) => text);
  const text = words.join("");
  if (
    !/[=≤≥≈∝∈←→]/.test(text) ||
    !/[\p{sc=Greek}\u2200-\u22ff\u{1d400}-\u{1d7ff}×^]|\(\d+\)$| [+−] /u.test(words.join(" "))
  )
    return false;
  return sum(words.map((word) => (/^\p{L}{3,}[.,]?$/u.test(word) ? word.length : 0))) < 0.3 * text.length;
}
