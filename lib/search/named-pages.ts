/** The pages that a question names outright: "page 7", "pages 3 to 5", "the last page", "Table 3", "Appendix B". */
import { type Reference, referencesIn } from "../documents/references.ts";
import type { IndexedPage } from "./page-index.ts";

const numerals =
  "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty".split(
    " ",
  );
const ordinals = "first second third fourth fifth sixth seventh eighth ninth tenth".split(" ");
const spelled = new RegExp(`\\b(page|slide|table|figure|section|chapter|unit) (${numerals.join("|")})\\b`, "gi");
const counted = new RegExp(
  `\\b(${ordinals.join("|")}|\\d+(?:st|nd|rd|th)) (page|slide|table|figure|section|chapter)\\b`,
  "gi",
);
const longestRange = 20;

/** Places among the pages, from 0, and the question without the page numbers, which are no words to look for. */
export function namedPages(question: string, pages: IndexedPage[]): { places: Set<number>; rest: string } {
  const text = question
    .replace(spelled, (_, name, numeral) => `${name} ${numerals.indexOf(numeral.toLowerCase()) + 1}`)
    .replace(
      counted,
      (_, ordinal, name) => `${name} ${ordinals.indexOf(ordinal.toLowerCase()) + 1 || Number.parseInt(ordinal, 10)}`,
    )
    .replace(/\b(?:(?:cover|title|front) (?:page|slide)|(?:the|front) cover)\b/gi, "page 1")
    .replace(/\b(?:(?:last|final) (?:page|slide)|back cover)\b/gi, `page ${pages.length}`);
  const references = referencesIn(text);
  const places = references.flatMap((reference) =>
    numbersOf(reference, text).flatMap((number) =>
      reference.kind === "page" ? pagesNumbered(number, pages) : pagesWith({ ...reference, number }, pages),
    ),
  );
  const spans = references.filter(({ kind }) => kind === "page").map(({ span }) => span);
  const rest = spans.reduce(
    (left, [start, end]) => left.slice(0, start) + " ".repeat(end - start) + left.slice(end),
    text,
  );
  return { places: new Set(places), rest };
}

/** With those that follow it, as in "3, 5 and 8" or "3-5". */
function numbersOf({ number, span }: Reference, text: string): string[] {
  const numbers = [number];
  for (const [, through, next = ""] of text
    .slice(span[1])
    .matchAll(/\s*(?:([-–]|to|through)|,? ?and|,|&)\s*(\d{1,4})\b/gy)) {
    const from = through ? Number(numbers.at(-1)) + 1 : Number(next);
    for (let each = from; each <= Number(next) && each < from + longestRange; each++) numbers.push(String(each));
  }
  return numbers;
}

/** The page at that place in the file, and the one that is printed with that number, as a neighbour's number confirms. */
function pagesNumbered(number: string, pages: IndexedPage[]): number[] {
  const follows = (place: number, step: number) => pages[place + step]?.numbers.includes(String(Number(number) + step));
  const printed = pages.findIndex(
    ({ numbers }, place) =>
      numbers.includes(number) && (!/^\d/.test(number) || follows(place, 1) || follows(place, -1)),
  );
  return [Number(number) - 1, printed].filter((place) => pages[place]);
}

function pagesWith({ kind, name, number }: Reference, pages: IndexedPage[]): number[] {
  const where = (isSame: (other: string) => boolean) =>
    pages.flatMap(({ parts, isListing }, place) =>
      !isListing && parts.some((part) => part.kind === kind && part.number === number && isSame(part.name))
        ? place
        : [],
    );
  const exact = where((other) => other === name);
  // A running head repeats its chapter's name, and list items look like numbered headings: the first few are enough.
  return (exact.length > 0 ? exact : where((other) => kind !== "section" || other === "")).slice(0, 3);
}
