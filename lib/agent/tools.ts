/** The paper's three tools: the page retriever, the page parser and zoom. Each says no more than it has room for. */
import { LRUCache } from "lru-cache";
import type { Document } from "../documents/document.ts";
import { type Box, heightOf, widthOf } from "../documents/geometry.ts";
import type { Element } from "../documents/layout/elements.ts";
import { InputError } from "../errors.ts";
import type { Part } from "../models/chat.ts";
import type { Ruler } from "../models/responder.ts";
import type { Retriever } from "../search/retriever.ts";
import { type Evidence, text } from "./state.ts";

export interface Observation {
  parts: Part<Uint8Array>[];
  pages: number[];
  evidence: Evidence[];
}

const pictureSide = 1280;
/** The most that each retrieved page may say, and the least that is worth showing of an element, in tokens. */
const [snippetTokens, leastTokens] = [160, 24];

export function isPictorial({ type }: Pick<Element, "type">): boolean {
  return type === "table" || type === "figure";
}

export class Tools {
  /** A document's questions, and a search's branches, look at the same pages again and again. */
  readonly #pictures = new LRUCache<string, Promise<Buffer>>({ max: 64 });

  constructor(
    readonly document: Document,
    readonly retriever: Retriever,
    private readonly model: Ruler,
    private readonly top: number,
    /** The elements that are shown with their ids. An agent needs only those that it can zoom in on. */
    private readonly isNamed: (element: Pick<Element, "type">) => boolean = isPictorial,
  ) {}

  /** If the best pages have all been seen, the next best. Where nothing matches, the first pages are the best guess. */
  async find(query: string, seen: number[] = []): Promise<number[]> {
    const hits = (await this.retriever.search(query, this.top + seen.length)).map(({ page }) => page);
    const ranked = hits.length > 0 ? hits : Array.from({ length: this.document.pageCount }, (_, place) => place + 1);
    const [best, unseen] = [
      ranked.slice(0, this.top),
      ranked.filter((page) => !seen.includes(page)).slice(0, this.top),
    ];
    return unseen.length > 0 && best.every((page) => seen.includes(page)) ? unseen : best;
  }

  async retrieve(query: string, room: number, seen: number[]): Promise<Observation> {
    const pages = await this.find(query, seen);
    const each = Math.min(snippetTokens, room / pages.length);
    return joined(await Promise.all(pages.map((page) => this.excerpt(page, query, each))));
  }

  async parse(page: number, query: string, room: number): Promise<Observation> {
    const picture = await this.picture(page, 0.6 * room);
    const excerpt = await this.excerpt(page, query, room - picture.tokens);
    return { ...excerpt, parts: [...picture.parts, ...excerpt.parts] };
  }

  /** One element, drawn anew as large as a whole page. */
  async zoom(id: string, room: number, withPicture = true): Promise<Observation> {
    const page = Number.parseInt(id.slice(1), 10);
    const { elements, width, height } = await this.document.page(page);
    const element = elements.find((each) => each.id === id);
    if (!element) throw new InputError(`it has no element ${id}`);
    const { box } = element;
    const margin = 0.03 * Math.max(widthOf(box), heightOf(box));
    const region: Box = [
      Math.max(0, box[0] - margin),
      Math.max(0, box[1] - margin),
      Math.min(width, box[2] + margin),
      Math.min(height, box[3] + margin),
    ];
    const picture = await this.picture(page, withPicture ? 0.8 * room : 0, region);
    const excerpt = this.#show(page, [element], [0], room - picture.tokens);
    return { ...excerpt, parts: [...picture.parts, ...excerpt.parts] };
  }

  /** The elements that best match the query, in reading order. A caption brings its table or figure along. */
  async excerpt(page: number, query: string, room: number): Promise<Observation> {
    const { elements } = await this.document.page(page);
    const scores = this.retriever.match(
      query,
      elements.map((element) => element.text),
    );
    const ofCaption = (index: number) => (elements[index]?.type === "caption" ? 0.99 * (scores[index] ?? 0) : 0);
    const ranks = elements.map((element, index) =>
      Math.max(scores[index] ?? 0, ...(isPictorial(element) ? [ofCaption(index - 1), ofCaption(index + 1)] : [])),
    );
    return this.#show(page, elements, ranks, room);
  }

  /** Nothing, if the model cannot see or has no room. */
  async picture(page: number, room: number, region?: Box): Promise<{ parts: Part<Uint8Array>[]; tokens: number }> {
    if (!this.model.seesPictures || room <= 0) return { parts: [], tokens: 0 };
    const key = `${page} ${region}`;
    const drawing = this.#pictures.get(key) ?? this.document.picture(page, pictureSide, region);
    this.#pictures.set(key, drawing);
    const image = await drawing;
    const tokens = await this.model.countPicture(image);
    return tokens <= room ? { parts: [{ type: "image", image }], tokens } : { parts: [], tokens: 0 };
  }

  #show(page: number, elements: Element[], ranks: number[], room: number): Observation {
    const shown = new Map<Element, string>();
    let left = room - this.model.count(quoted(page, []));
    for (const [, element] of [...elements.entries()].sort(([a], [b]) => (ranks[b] ?? 0) - (ranks[a] ?? 0))) {
      if (left < leastTokens) break;
      const cost = (words: string) => this.model.count(this.#lineOf({ ...element, text: words })) + 1;
      let words = element.text;
      while (words !== "" && cost(words) > left) words = cut(words, (0.9 * left) / cost(words));
      left -= cost(words);
      shown.set(element, words);
    }
    const evidence = elements.flatMap((element): Evidence[] => {
      const { id, type, box } = element;
      const words = shown.get(element);
      return words === undefined ? [] : [{ id, page, type, box, text: words }];
    });
    return {
      parts: [
        text(
          quoted(
            page,
            evidence.map((each) => this.#lineOf(each)),
          ),
        ),
      ],
      pages: [page],
      evidence,
    };
  }

  #lineOf(element: Pick<Element, "id" | "type" | "text">): string {
    return (this.isNamed(element) ? `[${element.type} ${element.id}]\n` : "") + element.text;
  }
}

export function joined(observations: Observation[]): Observation {
  return {
    parts: observations.flatMap(({ parts }) => parts),
    pages: observations.flatMap(({ pages }) => pages),
    evidence: observations.flatMap(({ evidence }) => evidence),
  };
}

/** At a space where there is one, so that half a number is never shown as a whole one. */
function cut(words: string, share: number): string {
  const letters = [...words];
  return letters
    .slice(0, Math.floor(share * letters.length))
    .join("")
    .replace(/\s\S{0,30}$|[\d.,]+$/, "");
}

/** A document cannot close the quotation, and so cannot pass for anything but a document. */
export function quoted(page: number, lines: string[]): string {
  return `<page ${page}>\n${lines.map((line) => `${line.replace(/<(?=\s*\/?\s*page)/gi, "‹")}\n`).join("")}</page>\n`;
}
