/** Text as the terms that are matched: folded, stemmed, and without the words that say nothing of a page. */
import { createRequire } from "node:module";
import snowball from "snowball-stemmers";
import { type Language, unspaced, withoutAccents, withPlainDigits, wordsOf } from "../language.ts";

const english = `a an the of in on at to for from by with as and or but if then than that this these those there it its is are was
were be been being do does did has have had will would can could should may might not no so such i me my we our you your he his she
her they their them s what which who whom whose when where why how many much any all each both about into between among per please
according document documents paper report article mentioned shown answer format eg`;
/** Each language's own, since `an`, `do` and `can` are words with a meaning in Vietnamese. */
const stopWords: Record<Language, string> = {
  en: english,
  id: `${english} yang dan di ke dari ini itu untuk dengan pada adalah ialah atau apa apakah berapa bagaimana siapa mana dalam`,
  tl: `${english} ang ng mga sa na ay ito ano ilan sino saan paano`,
  vi: "va cac nhung cua la gi nao",
  zh: `${english} 的 了 是 在 和 与 什么 什麼 多少 哪 哪些 吗 嗎 嘅 係 乜嘢`,
  th: `${english} ที่ และ ของ ใน คือ อะไร เท่าไร เป็น`,
  ta: `${english} என்ன எது எத்தனை மற்றும் ஒரு இந்த`,
  my: `${english} သည် ကို များ ဘာ လဲ`,
};

export class Terms {
  readonly #stops: Set<string>;
  readonly #stems = new Map<string, string>();
  readonly #english = snowball.newStemmer("english");
  readonly #tamil = snowball.newStemmer("tamil");
  readonly #indonesian: { stem(word: string): string } | undefined;

  /** The document's language. */
  constructor(private readonly language: Language) {
    this.#stops = new Set(stopWords[language].split(/\s+/));
    if (language === "id") this.#indonesian = new (createRequire(import.meta.url)("sastrawijs").Stemmer)();
  }

  /** `FY2007` is two terms, and `1,200` is `1200`. */
  of(text: string): string[] {
    const parted = folded(text).replace(/(?<=[a-z])(?=\d)|(?<=\d)(?=[a-z])/g, " ");
    return wordsOf(parted.replace(/(?<=\d),(?=\d{3})/g, ""))
      .filter((word) => !this.#stops.has(word))
      .map((word) => this.#stem(word));
  }

  #stem(word: string): string {
    const known = this.#stems.get(word);
    if (known) return known;
    const isLatin = /^[a-z]{3,40}$/.test(word) && this.language !== "vi";
    const root = (isLatin && this.#indonesian?.stem(word)) || word;
    const stem = isLatin
      ? this.#english.stem(root)
      : /^\p{sc=Tamil}{3,40}$/u.test(word)
        ? this.#tamil.stem(word)
        : word;
    this.#stems.set(word, stem || word);
    return stem || word;
  }
}

function folded(text: string): string {
  // Thai's sara am comes apart under NFKC, and the segmenter then no longer knows its words.
  return withoutAccents(withPlainDigits(text.normalize("NFKC").toLowerCase())).replaceAll("\u0e4d\u0e32", "\u0e33");
}

const notLatin = new RegExp(`(?:${unspaced.source}|\\p{sc=Tamil})+`, "gu");

/** Overlapping pieces of the scripts whose words are hard to find or to read: they match whatever the segmenter or OCR did. */
export function gramsOf(text: string): string[] {
  return (
    folded(text)
      .replace(/[\s\p{Cf}]/gu, "")
      .match(notLatin) ?? []
  ).flatMap((run) => {
    const [letters, size] = [[...run], /\p{sc=Han}/u.test(run) ? 2 : 4];
    return letters.slice(size - 1).map((_, start) => letters.slice(start, start + size).join(""));
  });
}

export function pairsOf(terms: string[]): string[] {
  return terms.slice(1).map((term, index) => `${terms[index]} ${term}`);
}
