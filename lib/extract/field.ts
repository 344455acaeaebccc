/** One field's result, from what was read on each page of a document. */
import { compileFormula } from "../derive/formula.ts";
import type { Step } from "../derive/operators.ts";
import { isAbsent, type Reading } from "../derive/reading.ts";
import { parseColumn } from "../derive/trace.ts";
import { equal } from "../derive/values.ts";
import type { Box } from "../documents/geometry.ts";
import { InputError } from "../errors.ts";
import { electedBy, readerFor, reworked, type Votes, votesIn } from "./convention.ts";
import type { Field } from "./schema.ts";
import { cellsOf, toCell, toRow, type Value } from "./types.ts";

export interface FieldResult<T = Value> {
  /** Null where the document does not give it, or the model's trace does not check. */
  value: T | null;
  /** Why it is null, or not verified. */
  reason?: string;
  /** What the model says that it read, and each piece's page, from 1. */
  evidence: string[];
  evidencePages: number[];
  /** In the units of `parse`, on the upright page. Null for a piece that was not found there. */
  evidenceBoxes: (Box | null)[];
  /** The page of the first piece. */
  page: number | null;
  steps: Step[];
  /** The value follows from the evidence, and that is on the page. It may still be the wrong evidence. */
  verified: boolean;
  /** From 0 to 1. Answers with more are more often right, but it is not their chance of being so. */
  confidence: number;
}

export interface PageReading extends Reading {
  page: number;
  boxes?: (Box | null)[];
  /** How well the page's words are known, if at all. OCR misreads, and a text layer does not cover pictures. */
  check?: "exact" | "rough";
  votes?: Votes;
}

export function needsEvidenceOnly({ formula, type }: Field): boolean {
  return formula !== undefined || type === "list";
}

/** `retrieved` are the pages that were read, where those are not all. */
export function resultOf(field: Field, readings: PageReading[], retrieved?: number[]): FieldResult<unknown> {
  const found = readings.filter((reading) => !isAbsent(reading)).sort((a, b) => a.page - b.page);
  const evidence = found.flatMap((reading) => reading.evidence);
  const evidencePages = found.flatMap((reading) => reading.evidence.map(() => reading.page));
  const evidenceBoxes = found.flatMap(({ evidence, boxes }) => evidence.map((_, index) => boxes?.[index] ?? null));
  const working = { evidence, evidencePages, evidenceBoxes, page: evidencePages[0] ?? null };
  const confidence = readings.reduce((product, reading) => product * reading.confidence, 1);
  const nothing = (reason: string) => ({
    value: null,
    reason,
    ...working,
    steps: found.flatMap(({ steps }) => steps),
    verified: false,
  });

  // A page that could not be read may hold part of a sum, or the true value.
  const failed = found.find(({ fault }) => fault);
  if (failed) return { ...nothing(`page ${failed.page}: ${failed.fault}`), confidence: 0 };
  const searched = retrieved ? `none of the pages that best match it (${retrieved.join(", ")})` : "no page";
  if (found.length === 0) return { ...nothing(`the model found it on ${searched}`), confidence };
  const [invented, unseen] = [findMissing(found, "exact"), findMissing(found, "rough")];
  if (invented) return { ...nothing(`"${invented.piece}" is not on page ${invented.page}`), confidence: 0 };
  try {
    const { value, steps } = derive(field, found, readings);
    const checked = field.constraint?.safeParse(value) ?? { success: true, data: value };
    if (!checked.success)
      throw new InputError(`${JSON.stringify(value)} breaks the schema: ${checked.error.issues[0]?.message}`);
    const doubt = unseen && { reason: `"${unseen.piece}" was not found among the words of page ${unseen.page}` };
    return { value: checked.data, ...doubt, ...working, steps, verified: !doubt, confidence };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { ...nothing(error.message), confidence: 0 };
  }
}

function findMissing(found: PageReading[], check: PageReading["check"]): { piece: string; page: number } | undefined {
  const checked = found.filter((reading) => reading.check === check);
  return checked.flatMap(({ evidence, boxes, page }) =>
    evidence.flatMap((piece, index) => (boxes?.[index] ? [] : { piece, page })),
  )[0];
}

function derive(field: Field, found: PageReading[], all: PageReading[]): { value: Value; steps: Step[] } {
  const printed = found.flatMap(({ evidence }) => evidence);
  const mark =
    field.decimalMark ?? electedBy([votesIn(printed.flatMap(cellsOf)), ...all.flatMap(({ votes }) => votes ?? [])]);
  if (field.type === "list") return { value: typedValue(field, printed, "", readerFor(mark)), steps: [] };
  // Text that is only copied, such as a reference number, stays as it is printed.
  const isCopied =
    field.type !== "number" &&
    (field.formula ? /^(first|last|x\d+)$/i.test(field.formula) : found.every(({ steps }) => steps.length === 0));
  const read = isCopied ? (piece: string) => piece : readerFor(mark);
  for (const { completion } of found) requireSoundPick(completion, read);
  const evidence = printed.map(read);
  const { answer, steps } = field.formula
    ? compileFormula(field.formula, evidence)
    : joinPages(
        found.map((page) => ({ ...page, ...reworked(page, read), evidence: page.evidence.map(read) })),
        evidence,
      );
  return { value: typedValue(field, evidence, answer), steps };
}

/** Checked decoding picks rows by their size before the document's decimal mark is known. */
function requireSoundPick(completion: string, read: (printed: string) => string): void {
  const misjudged =
    /<\/column>\n.*\b(largest|smallest|above|below) /.test(completion) &&
    parseColumn(completion)?.find((value) => read(value) !== value);
  if (misjudged) throw new InputError(`rows were picked by size, with "${misjudged}" read by the wrong decimal mark`);
}

/** A list is its evidence. Any other field is its answer. */
export function typedValue(
  field: Field,
  evidence: string[],
  answer: string,
  read?: (printed: string) => string,
): Value {
  const { type, columns = [] } = field;
  return type === "list" ? evidence.map((line) => toRow(line, columns, read)) : toCell(answer, { ...field, type });
}

/** The derivations that can be recognised in each page's steps, and then redone over all pages. */
const formulas = ["sum", "count", "max", "min", "product", "mean", "max - min"];

function joinPages(found: PageReading[], evidence: string[]): { answer: string; steps: Step[] } {
  const [first, ...others] = found as [PageReading, ...PageReading[]];
  const printed = found.every(({ steps }) => steps.length === 0);
  if (others.length === 0 || (printed && others.every(({ answer }) => equal(answer, first.answer)))) return first;

  const [joined, ...rivals] = printed
    ? []
    : formulas.filter((formula) => found.every((page) => follows(page, formula)));
  if (joined && rivals.length === 0) return compileFormula(joined, evidence);
  const answers = found.slice(0, 4).map(({ page, answer }) => `${answer} on page ${page}`);
  throw new InputError(
    `the pages give several values (${answers.join(", ")}): to combine them, give the field a formula`,
  );
}

function follows({ evidence, steps, answer }: Reading, formula: string): boolean {
  try {
    const compiled = compileFormula(formula, evidence);
    const operators = (some: Step[]) => `${some.map(({ op }) => op).sort()}`;
    return equal(compiled.answer, answer) && operators(compiled.steps) === operators(steps);
  } catch {
    return false; // The evidence is not what this formula takes.
  }
}
