/** Ranks one document's pages for a question: by its words, by the parts that it names, and optionally by pictures. */
import type { Document } from "../documents/document.ts";
import type { Language } from "../language.ts";
import type { Model } from "../models/model.ts";
import type { Reporting } from "../progress.ts";
import { bm25, rarityIn, textOfTerms } from "./bm25.ts";
import { namedPages } from "./named-pages.ts";
import { indexOf, type PageIndex } from "./page-index.ts";
import type { PagePictures } from "./pictures.ts";
import { gramsOf, pairsOf, Terms } from "./terms.ts";

export interface Hit {
  /** From 1. */
  page: number;
  /** Higher is better. Scores compare only within one search. */
  score: number;
}

/** Beside 1 for a page's words. These are round figures, and not fitted to any questions. */
const weights = { passage: 1, pairs: 0.5, titles: 0.5, grams: 0.5, listing: 0.5, neighbour: 0.2 };
/** In terms. Passages overlap by half. */
const passageLength = 40;
/** Reciprocal rank fusion's usual constant. */
const fusion = 60;

export class Retriever {
  readonly #terms: Terms;
  readonly #bodies: string[];
  readonly #passages: { place: number; text: string }[];

  /** With an `embedder`, every page's picture is embedded too. */
  static async open(document: Document, reporting: Reporting & { embedder?: Model } = {}): Promise<Retriever> {
    const index = await indexOf(document, reporting);
    if (!reporting.embedder) return new Retriever(index);
    const { PagePictures } = await import("./pictures.ts");
    return new Retriever(index, await PagePictures.open(document, reporting.embedder, reporting));
  }

  constructor(
    private readonly index: PageIndex,
    private readonly pictures?: PagePictures,
  ) {
    this.#terms = new Terms(index.language);
    this.#bodies = index.pages.map(({ body }) => body);
    this.#passages = this.#bodies.flatMap((body, place) => {
      const terms = body.trim().split(" ");
      const starts = Array.from(
        { length: Math.ceil((2 * terms.length) / passageLength) },
        (_, half) => (half * passageLength) / 2,
      );
      return starts.map((start) => ({ place, text: textOfTerms(terms.slice(start, start + passageLength)) }));
    });
  }

  get language(): Language {
    return this.index.language;
  }

  /** Best first. Pages that the query names come before all others, and pages that nothing speaks for are left out. */
  async search(query: string, top: number): Promise<Hit[]> {
    const { places, rest } = namedPages(query, this.index.pages);
    const byWords = this.#byWords(rest);
    const scores = this.pictures ? fuse(byWords, await this.pictures.similarities(query)) : byWords;
    const best = scores.reduce((a, b) => Math.max(a, b), 0) || 1;
    return scores
      .map((score, place) => ({ page: place + 1, score: score + (places.has(place) ? 1.01 * best : 0) }))
      .filter(({ score }) => score > 0)
      .sort((a, b) => b.score - a.score)
      .slice(0, top);
  }

  /** How well each text, such as a page's elements, matches. Words weigh as they do in the whole document. */
  match(query: string, texts: string[]): number[] {
    const terms = this.#terms.of(query);
    const bodies = texts.map((text) => textOfTerms(this.#terms.of(text)));
    return bm25(bodies, [...terms, ...pairsOf(terms)], rarityIn(this.#bodies));
  }

  #byWords(query: string): number[] {
    const { pages } = this.index;
    const [terms, rarity] = [this.#terms.of(query), rarityIn(this.#bodies)];
    const ofPassages = bm25(
      this.#passages.map(({ text }) => text),
      terms,
      rarity,
    );
    const bestPassage = pages.map(() => 0);
    for (const [index, { place }] of this.#passages.entries())
      bestPassage[place] = Math.max(bestPassage[place] ?? 0, ofPassages[index] ?? 0);

    const parts: [number, number[]][] = [
      [1, bm25(this.#bodies, terms)],
      [weights.passage, bestPassage],
      [weights.pairs, bm25(this.#bodies, pairsOf(terms))],
      [
        weights.titles,
        bm25(
          pages.map(({ titles }) => titles),
          terms,
        ),
      ],
      [
        weights.grams,
        bm25(
          pages.map(({ grams }) => grams),
          gramsOf(query),
        ),
      ],
    ];
    const own = pages.map(
      ({ isListing }, place) =>
        (isListing ? weights.listing : 1) *
        parts.reduce((total, [weight, scores]) => total + weight * (scores[place] ?? 0), 0),
    );
    // Tables and sections run on to the next page. A page never overtakes the neighbour that it borrows from.
    return own.map(
      (score, place) =>
        score + weights.neighbour * Math.max(0, Math.max(own[place - 1] ?? 0, own[place + 1] ?? 0) - score),
    );
  }
}

export function fuse(byWords: number[], byPictures: number[]): number[] {
  const shares = (scores: number[]) => {
    const ranks = new Map(scores.toSorted((a, b) => a - b).map((score, index) => [score, scores.length - index]));
    return scores.map((score) => 1 / (fusion + (ranks.get(score) ?? 0)));
  };
  const [words, pictures] = [shares(byWords), shares(byPictures)];
  // A page without a matching word comes last by words, whatever ties with it.
  const last = 1 / (fusion + byWords.length);
  return pictures.map((share, place) => share + (byWords[place] ? (words[place] ?? 0) : last));
}
