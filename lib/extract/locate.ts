/** Finds where on a page each piece of evidence is printed. */

import { isAmbiguous, plainNumber } from "../derive/printed.ts";
import { fold, keyOf, toNumber } from "../derive/values.ts";
import type { PageWithWords } from "../documents/document.ts";
import { type Box, heightOf, onOneLine, union } from "../documents/geometry.ts";
import { withPlainDigits } from "../language.ts";
import { cellsOf } from "./types.ts";

/** `1 234 567,50` is printed as this many words. */
const mostWordsInNumber = 3;

const lettersOf = (text: string) => fold(text).replace(/[^\p{L}\p{M}\p{N}]/gu, "");
const magnitudeOf = (text: string) => toNumber(text) && keyOf(text).replace(/^-/, "");

export class Locator {
  readonly #words: { text: string; box: Box; start: number }[];
  /** All the page's letters and digits, since neither spacing nor punctuation is read reliably. */
  readonly #letters: string;
  readonly #numbers = new Map<string, Box[]>();

  constructor(words: PageWithWords["words"]) {
    let letters = "";
    this.#words = words.map(([text, ...box]) => {
      const start = letters.length;
      letters += lettersOf(text);
      return { text, box, start };
    });
    this.#letters = letters;
    for (const [index, { text, box }] of this.#words.entries()) {
      // A number may carry a currency or a tax code, as in RM5.00 or 5.00SR.
      for (const number of withPlainDigits(fold(text)).match(/\.?\d(?:[\d.,'’]*\d)?/g) ?? []) this.#note(number, box);
      const run = this.#words.slice(index, index + mostWordsInNumber).filter((word) => onOneLine(box, word.box));
      for (let length = 2; length <= run.length; length++) {
        const some = run.slice(0, length);
        this.#note(some.map((word) => word.text).join(" "), some.map((word) => word.box).reduce(union));
      }
    }
  }

  /** Null for a piece that is not there. Of several places, that in line with the other pieces is taken, and each only once. */
  boxesOf(evidence: string[]): (Box | null)[] {
    const places = evidence.map((piece) => this.#placesOf(piece));
    const linesUp = (a: Box, b: Box) => Math.abs(a[2] - b[2]) < heightOf(a);
    const support = (box: Box) => places.filter((some) => some.some((other) => linesUp(box, other))).length;
    const used = new Set<string>();
    return places.map((some) => {
      const ranked = some.toSorted((a, b) => support(b) - support(a) || (linesUp(a, b) ? a[1] - b[1] : b[2] - a[2]));
      const box = ranked.find((each) => !used.has(`${each}`)) ?? ranked[0];
      used.add(`${box}`);
      return box ?? null;
    });
  }

  #note(text: string, box: Box): void {
    // A model may write out what 1.234 stands for.
    const other = isAmbiguous(text) ? magnitudeOf(plainNumber(text, "comma") ?? "") : undefined;
    for (const key of [magnitudeOf(text), other]) if (key) this.#numbers.getOrInsert(key, []).push(box);
  }

  /** A list's row is wherever its first cell is, with the nearest of each other cell. */
  #placesOf(piece: string): Box[] {
    const [first = [], ...others] = cellsOf(piece)
      .filter(Boolean)
      .map((cell) => this.#placesOfValue(cell));
    if (others.some((places) => places.length === 0)) return [];
    const nearest = (places: Box[], to: Box) =>
      places.reduce((a, b) => (Math.abs(b[1] - to[1]) < Math.abs(a[1] - to[1]) ? b : a));
    return first.map((box) => others.map((places) => nearest(places, box)).reduce(union, box));
  }

  #placesOfValue(value: string): Box[] {
    const number = magnitudeOf(value);
    if (number) return (this.#numbers.get(number) ?? []).slice(0, 100);
    const wanted = lettersOf(value);
    if (wanted === "") return this.#words.filter(({ text }) => text.includes(value)).map(({ box }) => box);
    const places: Box[] = [];
    for (
      let at = this.#letters.indexOf(wanted);
      at >= 0 && places.length < 100;
      at = this.#letters.indexOf(wanted, at + 1)
    ) {
      const [from, to] = [at, at + wanted.length - 1].map((offset) =>
        this.#words.findLastIndex(({ start }) => start <= offset),
      );
      places.push(
        this.#words
          .slice(from, (to ?? 0) + 1)
          .map(({ box }) => box)
          .reduce(union),
      );
    }
    return places;
  }
}
