/** Words into runs, which are lines or cells, and runs into rows. */
import { unspaced } from "../../language.ts";
import { median } from "../../numbers.ts";
import { around, type Box, onOneLine, sharedWidth, type Word, widthOf } from "../geometry.ts";

export interface Run {
  words: Word[];
  box: Box;
  size: number;
  /** It stands for a whole figure or ruled table, with the words in it. */
  whole?: { type: "figure" | "table"; rows?: string[][] };
}

/** Runs side by side, from the left. */
export interface Row {
  runs: Run[];
  box: Box;
}

const number = /^[-−+($€£]?\d[\d.,]*[%)]?$/;
const listMarker = /^(?:[•·▪■●○◦–*-]|\(?(?:\d{1,2}|[a-z]|[A-Z])[.)]|[A-Z\d]\d?(?:\.\d{1,2})+\.?)$/;

export function runOf(words: Word[]): Run {
  return { words, box: around(words), size: median(words.map(({ size }) => size)) };
}

/** Words come in the order of the file, or of OCR, which keeps a line's words together. */
export function runsOf(words: Word[]): Run[] {
  const runs: Word[][] = [];
  for (const word of words) {
    const run = runs.at(-1);
    if (run && continues(run, word)) run.push(word);
    else runs.push([word]);
  }
  return runs.map(runOf);
}

function continues(run: Word[], word: Word): boolean {
  const last = run.at(-1) as Word;
  const gap = (word.box[0] - last.box[2]) / Math.max(last.size, word.size);
  if (!onOneLine(last.box, word.box) || gap < -1) return false;
  if (number.test(last.text) && number.test(word.text)) return gap < 0.65;
  if (run.length === 1 && listMarker.test(last.text) && !number.test(word.text)) return gap < 2.5;
  return gap < 0.9;
}

/** From the top. Runs that lie above one another never share a row, however slanted the page is. */
export function rowsOf(runs: Run[]): Row[] {
  const rows: Run[][] = [];
  for (const run of runs.toSorted((a, b) => a.box[1] + a.box[3] - b.box[1] - b.box[3])) {
    const row = rows.at(-1);
    const fits = (other: Run) => !other.whole && sharedWidth(other.box, run.box) < run.size;
    if (!run.whole && row?.some(({ box }) => onOneLine(box, run.box)) && row.every(fits)) row.push(run);
    else rows.push([run]);
  }
  return rows.map((row) => ({ runs: row.sort((a, b) => a.box[0] - b.box[0]), box: around(row) }));
}

/** As wide as a line of running text. */
export function isProse({ box, size }: Run): boolean {
  return widthOf(box) > 14 * size;
}

/** Words of one line or several. `isCompound` tells a word with a hyphen of its own from one that was broken. */
export function textOf(words: Word[], isCompound: (word: string) => boolean = () => false): string {
  let text = "";
  for (const [index, word] of words.entries()) {
    const last = words[index - 1];
    const sameLine = last && onOneLine(last.box, word.box);
    const ends = `${last?.text.at(-1)}${word.text[0]}`;
    if (last && !sameLine && /\p{L}-$/u.test(last.text)) {
      if (/^\p{Ll}/u.test(word.text) && !isCompound(last.text + word.text)) text = text.slice(0, -1);
    } else if (last && [...ends].every((letter) => unspaced.test(letter) || /[，。、；：？！（）]/.test(letter))) {
      // In Thai and Burmese, a space ends a phrase. In Chinese it means nothing.
      if (sameLine && /[\p{sc=Thai}\p{sc=Myanmar}]/u.test(ends) && word.box[0] - last.box[2] > 0.15 * word.size)
        text += " ";
    } else if (last) text += " ";
    text += word.text;
  }
  return text;
}
