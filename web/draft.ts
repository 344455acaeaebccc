/** A field's label while it is being corrected, and what a click on a word does to it. */
import type { Review } from "#lib/app/server/labels.js";
import type { Box } from "#lib/documents/geometry.js";
import type { FieldResult } from "#lib/extract/field.js";
import type { Word } from "./sheet.tsx";

export type Field = Review["field"];

export interface Piece {
  text: string;
  page: number;
  box?: Box | null;
}

export interface Draft {
  pieces: Piece[];
  /** For a boolean, `yes` and `no` say whether the box that the evidence names is ticked. */
  formula: string;
}

export const formulas = {
  first: "As printed",
  sum: "Sum",
  count: "Count",
  max: "Largest",
  min: "Smallest",
  mean: "Mean",
  product: "Product",
  "max - min": "Range",
  "x1 - x2": "The first less the second",
};
export const ticks = { yes: "Ticked", no: "Not ticked", first: formulas.first };

/** The formula that the model's steps suggest, by their operators. */
const formulaFor: Record<string, string> = {
  add: "sum",
  "add div": "mean",
  "max min sub": "max - min",
  mul: "product",
  count: "count",
  max: "max",
  min: "min",
};

export function piecesOf({ evidence, evidencePages, evidenceBoxes }: FieldResult): Piece[] {
  return evidence.map((text, index) => ({ text, page: evidencePages[index] ?? 1, box: evidenceBoxes[index] }));
}

/** A list is labelled with its rows, and the formula `last`. */
function asPrinted(field: Field): string {
  return field.type === "list" ? "last" : "first";
}

export function draftOf(field: Field, result: FieldResult): Draft {
  const operators = [...new Set(result.steps.map(({ op }) => op))].sort().join(" ");
  const likely = field.type === "boolean" ? "yes" : (formulaFor[operators] ?? asPrinted(field));
  return { pieces: piecesOf(result), formula: field.formula ?? likely };
}

/** The model's own working, which must lead to the value that the user saw. */
export function accepted(field: Field, result: FieldResult): Omit<Review, "page"> {
  const { steps, value } = result;
  const formula = field.formula ?? (steps.length > 0 ? undefined : asPrinted(field));
  return { field, evidence: evidenceOf(piecesOf(result)), value, ...(formula ? { formula } : { steps }) };
}

export function corrected(field: Field, { pieces, formula }: Draft): Omit<Review, "page"> {
  const evidence = evidenceOf(pieces);
  if (evidence.length === 0) return { field, evidence };
  if (formula !== "yes" && formula !== "no") return { field, evidence, formula };
  return {
    field,
    evidence,
    steps: evidence.slice(0, 1).map(({ text }) => ({ op: "is_checked", args: [text], result: formula })),
  };
}

function evidenceOf(pieces: Piece[]): Review["evidence"] {
  return pieces.map(({ text, page }) => ({ text, page }));
}

/** Counts are of any words. Other numbers come from numbers. */
function takesNumbers(field: Field, { formula }: Draft): boolean {
  return field.type === "number" && formula !== "count";
}

/** Without the currency or the tax code that may be printed against it. */
function numberIn(text: string): string | undefined {
  return /\(?-?\.?\p{Nd}(?:[\p{Nd}.,'’]*\p{Nd})?[)-]?/u.exec(text)?.[0];
}

export function mayPick(field: Field, draft: Draft, word: Word): boolean {
  return !takesNumbers(field, draft) || numberIn(word.text) !== undefined;
}

/** A word of a piece removes it. A number is a new piece; text and a row's cells join the last piece on their line. */
export function picked(field: Field, draft: Draft, word: Word, page: number): Draft {
  const { pieces } = draft;
  const [x, y] = [(word.box[0] + word.box[2]) / 2, (word.box[1] + word.box[3]) / 2];
  const isOnLine = ({ box, ...piece }: Piece) => piece.page === page && box && y > box[1] && y < box[3];
  const own = pieces.findIndex((piece) => isOnLine(piece) && piece.box && x > piece.box[0] && x < piece.box[2]);
  if (own >= 0) return { ...draft, pieces: pieces.toSpliced(own, 1) };

  const last = pieces.at(-1);
  if (field.type !== "number" && last?.box && (isOnLine(last) || draft.formula === "first")) {
    const isNextCell = field.type === "list" && word.box[0] - last.box[2] > word.box[3] - word.box[1];
    const box = last.box.map((edge, side) => (side < 2 ? Math.min : Math.max)(edge, word.box[side] ?? edge)) as Box;
    return {
      ...draft,
      pieces: pieces.with(-1, { ...last, box, text: `${last.text}${isNextCell ? " | " : " "}${word.text}` }),
    };
  }
  const piece = { text: (takesNumbers(field, draft) && numberIn(word.text)) || word.text, page, box: word.box };
  // A model learns to read from the top. Only a formula that names its operands keeps the order of the clicks.
  const keepsOrder = field.type !== "number" || /x\d|first|last/.test(draft.formula);
  const later = keepsOrder
    ? -1
    : pieces.findIndex((each) => each.page > page || (each.page === page && (each.box?.[1] ?? 0) > y));
  return { ...draft, pieces: pieces.toSpliced(later < 0 ? pieces.length : later, 0, piece) };
}
