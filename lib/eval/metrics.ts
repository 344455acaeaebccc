/** Measures of an answer against a reference, each from 0 to 1. */
import { distance } from "fastest-levenshtein";
import { fold, keyOf, overlap, toNumber } from "../derive/values.ts";
import { withPlainDigits, wordsOf } from "../language.ts";

/** One less the edit distance over the longer length, in characters rather than UTF-16 units. */
export function similarity(a: string, b: string): number {
  const codes = new Map<string, string>();
  const codeOf = (letter: string) => codes.getOrInsert(letter, String.fromCharCode(codes.size));
  const [first = "", second = ""] = [a, b].map((text) => [...text].map(codeOf).join(""));
  return 1 - distance(first, second) / Math.max(1, first.length, second.length);
}

/** A similarity of a half or less counts as nothing. */
export function nearness(a: string, b: string): number {
  const score = similarity(a, b);
  return score > 0.5 ? score : 0;
}

/** Normalised Levenshtein similarity, as DocVQA has it. */
export function anls(prediction: string, answer: string): number {
  const tidied = (text: string) => text.toLowerCase().trim().replace(/\s+/g, " ");
  return nearness(tidied(prediction), tidied(answer));
}

/** Words without case, punctuation or English articles. Chinese goes by characters, and Thai and Burmese by segmented words. */
export function tokensOf(text: string): string[] {
  const plain = withPlainDigits(fold(text)).replaceAll("\u0e4d\u0e32", "\u0e33");
  if (toNumber(plain)) return [keyOf(plain)];
  const words = wordsOf(plain.replace(/\p{sc=Han}/gu, " $& "));
  const kept = words.filter((word) => !/^(a|an|the)$/.test(word));
  return (kept.length > 0 ? kept : words).map(keyOf);
}

export function exactMatch(prediction: string, answer: string): number {
  return Number(tokensOf(prediction).join(" ") === tokensOf(answer).join(" "));
}

export function tokenF1(prediction: string, answer: string): number {
  const [given, wanted] = [tokensOf(prediction), tokensOf(answer)];
  return given.length + wanted.length === 0 ? 1 : (2 * overlap(given, wanted)) / (given.length + wanted.length);
}

/** Undefined where nothing is wanted. */
export function recall<T>(found: readonly T[] | undefined, wanted: readonly T[] = []): number | undefined {
  return found && wanted.length > 0 ? wanted.filter((each) => found.includes(each)).length / wanted.length : undefined;
}

/** Of the values that there are. */
export function mean(values: readonly (number | undefined)[]): number | undefined {
  const known = values.filter((value) => value !== undefined);
  return known.length > 0 ? known.reduce((a, b) => a + b) / known.length : undefined;
}
