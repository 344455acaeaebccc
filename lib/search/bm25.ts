/** BM25, with Lucene's weights, over texts of terms with a space between them. */
import { sum } from "../numbers.ts";

const [k1, b] = [1.2, 0.75];

/**
 * Searching a string is so fast that there is no inverted index to build or load, and a term may then be a phrase.
 * A text that is shorter than the mean gains no more than one of half the mean: a nearly empty page is no better for it.
 */
export function bm25(
  texts: readonly string[],
  terms: readonly string[],
  weightOf?: (term: string) => number,
): number[] {
  const scores = texts.map(() => 0);
  const mean = sum(texts.map(({ length }) => length)) / texts.length;
  for (const term of new Set(terms)) {
    const counts = texts.map((text) => occurrences(text, term));
    const weight = weightOf?.(term) ?? rarity(counts);
    for (const [index, count] of counts.entries()) {
      if (count === 0) continue;
      const length = Math.max(0.5, (texts[index]?.length ?? 0) / mean);
      scores[index] = (scores[index] ?? 0) + (weight * count * (k1 + 1)) / (count + k1 * (1 - b + b * length));
    }
  }
  return scores;
}

/** A term's weight, by how few of the texts have it. */
export function rarityIn(texts: readonly string[]): (term: string) => number {
  return (term) => rarity(texts.map((text) => occurrences(text, term)));
}

export function textOfTerms(terms: readonly string[]): string {
  return ` ${terms.join(" ")} `;
}

function rarity(counts: number[]): number {
  const having = counts.filter(Boolean).length;
  return Math.log(1 + (counts.length - having + 0.5) / (having + 0.5));
}

function occurrences(text: string, term: string): number {
  const word = ` ${term} `;
  let count = 0;
  for (let at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + 1)) count++;
  return count;
}
