/** Values: how they compare, and which are numbers. A value stays a string, so that its printed form survives. */
import Big from "big.js";
import { plainNumber } from "./printed.ts";

/** Longer runs of digits are text, which bounds the cost of arithmetic on whatever a model writes. */
export const longestNumber = 64;

/** Puts text on one line, with single spaces. */
export function tidy(text: string): string {
  return text.replace(/\s+/g, " ").trim();
}

/** Removes differences of Unicode form, case and spacing. */
export function fold(text: string): string {
  // Normalising is quadratic in a run of combining marks, so long runs are broken as in Unicode's stream-safe format.
  const safe = text.replace(/\p{Grapheme_Extend}{30}/gu, "$&\u034f");
  // Going through upper case makes ß equal ss.
  return tidy(safe.normalize("NFKC").toUpperCase().toLowerCase().replaceAll("\u2212", "-"));
}

function digitsOf(value: string): string | undefined {
  const text = fold(value);
  return text.length <= longestNumber ? plainNumber(text) : undefined;
}

export function toNumber(value: string): Big | undefined {
  const digits = digitsOf(value);
  return digits === undefined ? undefined : new Big(digits);
}

/** The number of decimal places that a number is written with. */
export function placesOf(value: string): number {
  return (digitsOf(value) ?? value).split(".")[1]?.length ?? 0;
}

/** A key that two values share exactly when they are equal. */
export function keyOf(value: string): string {
  return toNumber(value)?.toFixed() ?? fold(value);
}

export function equal(a: string, b: string): boolean {
  return keyOf(a) === keyOf(b);
}

/** The numbers that running text mentions, as written. */
export function numbersIn(text: string): string[] {
  return fold(text).match(/(?:(?<!\S)-)?(?:\d+(?:,\d{3})*(?:\.\d+)?|(?<!\S)\.\d+)/g) ?? [];
}

/** A multiset of values. */
export class Bag {
  readonly #counts = new Map<string, number>();

  constructor(values: readonly string[]) {
    for (const value of values) this.#counts.set(keyOf(value), this.count(value) + 1);
  }

  count(value: string): number {
    return this.#counts.get(keyOf(value)) ?? 0;
  }

  /** Removes the values if it holds them all, and says whether it did. */
  take(...values: string[]): boolean {
    const wanted = new Bag(values);
    if (values.some((value) => wanted.count(value) > this.count(value))) return false;
    for (const value of values) this.#counts.set(keyOf(value), this.count(value) - 1);
    return true;
  }
}

/** The difference of two multisets. */
export function without(values: readonly string[], others: readonly string[]): string[] {
  const bag = new Bag(others);
  return values.filter((value) => !bag.take(value));
}

/** The size of their intersection. */
export function overlap(a: readonly string[], b: readonly string[]): number {
  return a.length - without(a, b).length;
}
