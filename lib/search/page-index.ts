/** What search keeps of each page of a document. */
import type { Document, PageWithWords } from "../documents/document.ts";
import { openingOf, type Reference } from "../documents/references.ts";
import { type Language, languageOf, withPlainDigits } from "../language.ts";
import type { Reporting } from "../progress.ts";
import { textOfTerms } from "./bm25.ts";
import { gramsOf, Terms } from "./terms.ts";

export interface IndexedPage {
  /** Each of these is terms, as `textOfTerms` joins them. */
  body: string;
  titles: string;
  grams: string;
  /** The tables, figures and sections that start on it. */
  parts: Pick<Reference, "kind" | "name" | "number">[];
  /** The numbers that it may go by: the PDF's label, and those in its top and bottom margins. */
  numbers: string[];
  /** A table of contents or an index, which names everything and explains nothing. */
  isListing: boolean;
}

export interface PageIndex {
  language: Language;
  pages: IndexedPage[];
}

/** Raise it whenever terms or entries would differ. */
const version = 1;

/** A question may ask for "the chart" where no caption says so. */
const wordsForKind: Record<string, string> = { table: "table", figure: "figure chart image picture diagram" };

export function indexOf(document: Document, reporting: Reporting = {}): Promise<PageIndex> {
  return document.store.keep(`index-${version}`, async () => {
    const entries = await Array.fromAsync(document.pages(reporting), entryOf);
    const step = Math.ceil(entries.length / 50);
    const language = languageOf(
      entries.flatMap(({ body }, index) => (index % step ? [] : body.slice(0, 1000))).join("\n"),
    );
    const terms = new Terms(language);
    const pages = entries.map(({ body, titles, ...entry }) => ({
      ...entry,
      body: textOfTerms(terms.of(body)),
      titles: textOfTerms(terms.of(titles)),
      grams: textOfTerms(gramsOf(body)),
    }));
    return { language, pages };
  });
}

function entryOf({
  text,
  elements,
  words,
  height,
  label,
  garbledText = "",
}: PageWithWords): Omit<IndexedPage, "grams"> {
  const titles = elements.filter(({ type }) => type === "heading" || type === "caption");
  const parts = elements.flatMap(({ type, text }): IndexedPage["parts"] => {
    const opening = openingOf(text);
    if (opening && (titles.some((title) => title.text === text) || opening.kind === "section")) return [opening];
    const number = type === "heading" && /^(?:\d+|[A-Z])(?:\.\d+)*(?=\.? )/.exec(withPlainDigits(text))?.[0];
    return number ? [{ kind: "section", name: "", number: number.toLowerCase() }] : [];
  });
  // A small page may be printed on a large sheet, so its margins are also wherever its text starts and ends.
  const [first, last] = [
    Math.min(...elements.map(({ box }) => box[1])),
    Math.max(...elements.map(({ box }) => box[3])),
  ];
  const [head, foot] = [Math.max(0.12 * height, first + 0.03 * height), Math.min(0.88 * height, last - 0.03 * height)];
  const inMargins = words.filter(([, , top, , bottom]) => bottom < head || top > foot);
  const entries = text.match(/(?:\. ?){4,}\s*\|? ?\d+|\), \d+\b/g)?.length ?? 0;
  return {
    // What a garbled layer has right, OCR may have wrong.
    body: `${text}\n${garbledText}`,
    titles: [...titles.map((title) => title.text), ...elements.map(({ type }) => wordsForKind[type] ?? "")].join("\n"),
    parts: parts.map(({ kind, name, number }) => ({ kind, name, number })),
    numbers: [
      ...(label ? [label.toLowerCase()] : []),
      ...inMargins.map(([word]) => withPlainDigits(word)).filter((word) => /^\d{1,5}$/.test(word)),
    ],
    isListing: entries >= 8 || titles.some((title) => /^(table of )?contents$/i.test(title.text)),
  };
}
