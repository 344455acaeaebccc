/** An open document. Each page is parsed when it is first asked for: from its text layer where that is sound, else by OCR. */
import { resolve } from "node:path";
import { LRUCache } from "lru-cache";
import type { Sharp } from "sharp";
import { cacheFolder } from "../cache.ts";
import type { Size } from "../engine/spec.ts";
import { asInputError, InputError } from "../errors.ts";
import { digest } from "../journal.ts";
import { languageOf } from "../language.ts";
import { limits, requireAtMost } from "../limits.ts";
import { sum } from "../numbers.ts";
import type { Reporting } from "../progress.ts";
import { Store } from "../store.ts";
import { areaOf, type Box, holdsMiddleOf, mapBox, rounded, type Turn, type Word } from "./geometry.ts";
import { pixelsOf, toPng } from "./image.ts";
import { type Element, elementsOf } from "./layout/elements.ts";
import { picturesOf } from "./layout/figures.ts";
import { modelFor, scan } from "./ocr/read.ts";
import { pagesAtOnce } from "./ocr/tesseract.ts";
import { findContent } from "./pages.ts";
import type { Layer } from "./pdfium/layer.ts";
import type { DocumentSettings } from "./settings.ts";
import { isGarbled, mend } from "./soundness.ts";
import { openSource, type Source } from "./source.ts";

/** Sizes and boxes are those of the upright page: in points for a PDF, and in pixels for an image. */
export interface ParsedPage extends Size {
  /** From 1. */
  page: number;
  /** The elements' texts, with a blank line between them. */
  text: string;
  elements: Element[];
  /** Where the words came from. With `none`, the page needed OCR, and that is off. */
  source: "text layer" | "ocr" | "none";
  /** The degrees, clockwise, by which it was turned to be upright. */
  rotation: number;
  /** The number that the page goes by, where the PDF gives one. */
  label?: string;
}

export interface PageWithWords extends ParsedPage {
  words: [text: string, ...box: Box][];
  /** Whether the words are all that the page shows, letter for letter: it was not scanned, and has no pictures. */
  isExact: boolean;
  /** The text layer, where OCR has replaced it. */
  garbledText?: string;
}

/** Raise it whenever a page would be parsed differently, so that older results are not used. */
const version = 2;

export class Document implements AsyncDisposable {
  readonly store: Store;
  readonly #pages = new LRUCache<number, Promise<PageWithWords>>({ max: 64 });
  /** The last scanned page's language is the next one's first guess. */
  #lastModel = "eng";

  /** Errors do not name the file. */
  static async open(file: string | Uint8Array, settings: DocumentSettings = {}): Promise<Document> {
    return new Document(await openSource(file, settings).catch(rethrow), settings);
  }

  private constructor(
    readonly source: Source,
    private readonly settings: DocumentSettings,
  ) {
    const { ocr = "tesseract", ocrLanguage = "" } = settings;
    this.store = new Store(
      this.isPrivate ? undefined : cacheFolder("documents", digest(`${version}`, ocr, ocrLanguage, source.bytes)),
    );
  }

  get pageCount(): number {
    return this.source.pageCount;
  }

  /** Nothing of it is written to disk. A cache would let a locked file be read without its password. */
  get isPrivate(): boolean {
    return this.settings.cache === false || this.source.locked;
  }

  async page(number: number): Promise<PageWithWords> {
    if (!Number.isInteger(number) || number < 1 || number > this.pageCount)
      throw new InputError(`it has ${this.pageCount} page(s), so no page ${number}`);
    const page = this.#pages.get(number) ?? this.store.keep(`page-${number}`, () => this.#parse(number).catch(rethrow));
    this.#pages.set(number, page);
    return page;
  }

  /** In order, with the next few being parsed meanwhile. */
  async *pages({ signal, onProgress }: Reporting = {}): AsyncGenerator<PageWithWords> {
    const ahead: Promise<PageWithWords>[] = [];
    try {
      for (let done = 0; done < this.pageCount; done++) {
        signal?.throwIfAborted();
        onProgress?.({ task: "parsing", done, total: this.pageCount });
        while (ahead.length <= pagesAtOnce && done + ahead.length < this.pageCount) {
          const next = this.page(done + ahead.length + 1);
          next.catch(() => {}); // It is thrown in its turn.
          ahead.push(next);
        }
        yield await (ahead.shift() as Promise<PageWithWords>);
      }
    } finally {
      await Promise.allSettled(ahead);
    }
  }

  /** The upright page, or a part of it. A PDF is drawn anew at this size, so a small part gains detail. */
  async draw(number: number, longestSide: number, region?: Box): Promise<Sharp> {
    const turn = ((await this.page(number)).rotation / 90) as Turn;
    return this.source.render(number, { turn, region, longestSide });
  }

  /** That, as a PNG. */
  async picture(number: number, longestSide: number, region?: Box): Promise<Buffer> {
    return toPng(await this.draw(number, longestSide, region));
  }

  [Symbol.asyncDispose](): PromiseLike<void> {
    return this.source[Symbol.asyncDispose]();
  }

  async #parse(number: number): Promise<PageWithWords> {
    const stored = await this.source.layer(number);
    requireAtMost(stored?.words.length ?? 0, limits.wordsOnPage, `words on page ${number}`);
    const layer = stored && { ...stored, words: mend(stored.words) };
    const isSound = layer !== undefined && !isGarbled(layer.words);
    const wantsOcr = !isSound || hasTextInPictures(layer);
    const useOcr = wantsOcr && this.settings.ocr !== "none";
    const read = useOcr || !layer ? await this.#scan(number, layer, isSound, useOcr) : layer;
    const { words, marks, width, height, turn } = read;

    const elements = elementsOf(number, read, useOcr);
    const hasPictures = [...marks, ...picturesOf(marks, read)].some((box) => areaOf(box) > 0.0005 * width * height);
    return {
      page: number,
      width: Math.round(100 * width) / 100,
      height: Math.round(100 * height) / 100,
      text: elements
        .map(({ text }) => text)
        .filter(Boolean)
        .join("\n\n"),
      elements,
      source: useOcr ? "ocr" : isSound && (words.length > 0 || !wantsOcr) ? "text layer" : "none",
      rotation: 90 * turn,
      label: layer?.label,
      words: words.map(({ text, box }) => [text, ...rounded(box)]),
      garbledText: useOcr && !isSound ? layer?.words.map(({ text }) => text).join(" ") : undefined,
      isExact: !wantsOcr && !hasPictures && words.length > 0,
    };
  }

  /** A sound layer's words are kept, and OCR adds those that only the picture has. */
  async #scan(number: number, layer: Layer | undefined, isSound: boolean, useOcr: boolean): Promise<Layer> {
    const pixels = await pixelsOf(await this.source.render(number, { turn: layer?.turn }));
    const page = layer ?? { width: pixels.width, height: pixels.height, turn: 0, words: [], marks: [], rules: [] };
    if (!useOcr || !(await findContent(pixels))) return page;

    const { ocr = "tesseract", ocrLanguage } = this.settings;
    // Even a garbled layer shows its script.
    const written = modelFor[languageOf(page.words.map(({ text }) => text).join(" "))];
    const found = await scan(pixels, {
      paddleFolder: ocr === "tesseract" ? undefined : resolve(ocr),
      likely: ocrLanguage ?? (written === "eng" ? this.#lastModel : written),
      isCertain: ocrLanguage !== undefined,
    });
    if (found.words.length > 20) this.#lastModel = found.model;

    const scale = page.width / pixels.width;
    const words = found.words.map(
      (word): Word => ({ ...word, size: word.size * scale, box: mapBox(word.box, (at) => at * scale) }),
    );
    if (found.turn > 0) {
      const [width, height] = found.turn % 2 ? [page.height, page.width] : [page.width, page.height];
      return { width, height, turn: ((page.turn + found.turn) % 4) as Turn, words, marks: [], rules: [] };
    }
    // Latin words are set in another font, which is sound, and the other scripts' models cannot read them.
    const isLatinAmongOthers = ({ text }: Word) => !["eng", "vie"].includes(written) && /^[ -~]{2,}$/.test(text);
    const kept = isSound || words.length === 0 ? page.words : page.words.filter(isLatinAmongOthers);
    const isNew = ({ box }: Word) => !kept.some((word) => holdsMiddleOf(word.box, box) || holdsMiddleOf(box, word.box));
    return { ...page, words: [...kept, ...words.filter(isNew)] };
  }
}

/** A scan, a slide saved as a picture, or text drawn as outlines: much of it is marks, and it has few words of its own. */
function hasTextInPictures({ words, marks, width, height }: Layer): boolean {
  if (words.length === 0) return marks.length > 0;
  if (sum(words.map(({ text }) => text.length)) > 300) return false;
  const covered = Math.max(sum(picturesOf(marks, { width, height }).map(areaOf)), ...marks.slice(0, 100).map(areaOf));
  return covered > 0.2 * width * height;
}

function rethrow(error: unknown): never {
  throw asInputError(error);
}
