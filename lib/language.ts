/** Text in DocSkill's ten languages: which it is, and where its words end. */

/** Cantonese counts as `zh`, and Malay as `id`: they are written, and so treated, alike. */
export type Language = "en" | "zh" | "id" | "tl" | "vi" | "th" | "ta" | "my";

const scripts = { zh: /\p{sc=Han}/gu, th: /\p{sc=Thai}/gu, ta: /\p{sc=Tamil}/gu, my: /\p{sc=Myanmar}/gu };
/** Without accents, which OCR in the wrong language loses. */
const commonWords = Object.entries({
  en: "the of and to in is for that with are what which how",
  id: "yang dan untuk dengan dari ini pada tidak dalam adalah atau apa berapa ialah",
  tl: "ang ng mga sa ay ito hindi ano ilan para",
  vi: "va cac trong cho cua khong nhung khi mot nay theo la nguoi bao nhieu",
}).map(([language, words]) => ({ language: language as Language, words: new Set(words.split(" ")) }));

/** Scripts that put no space between words. */
export const unspaced = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\p{sc=Myanmar}]/u;

export function withoutAccents(text: string): string {
  return text.replace(/[\u00c0-\u024f\u1e00-\u1eff]/g, (letter) =>
    letter === "đ" ? "d" : letter.normalize("NFD").charAt(0),
  );
}

/** Other scripts win over Latin well before they outnumber it, because their documents are full of English terms. */
export function languageOf(text: string): Language {
  const count = (pattern: RegExp) => text.match(pattern)?.length ?? 0;
  const words = withoutAccents(text.toLowerCase()).match(/[a-z]+/g) ?? [];
  const script = most(Object.entries(scripts).map(([language, pattern]) => [language as Language, count(pattern)]));
  if (script[1] > 0.5 * words.length) return script[0];
  return most(commonWords.map((each) => [each.language, words.filter((word) => each.words.has(word)).length]))[0];
}

function most(counts: [Language, number][]): [Language, number] {
  return counts.reduce((best, each) => (each[1] > best[1] ? each : best));
}

const segmenter = new Intl.Segmenter("und", { granularity: "word" });
// Segmenting is slow, and quadratic in a text's length, so only short runs of unspaced script go through it.
const runs = new RegExp(
  `(?:(?!\\p{Nd})${unspaced.source}){1,200}|\\p{Nd}+(?:[.,]\\p{Nd}+)+|(?:\\p{Nd}|(?!${unspaced.source})[\\p{L}\\p{M}\\p{N}])+`,
  "gu",
);

/** Without punctuation. A number keeps its separators. */
export function wordsOf(text: string): string[] {
  return (text.replace(/\p{Cf}/gu, "").match(runs) ?? []).flatMap((run) =>
    unspaced.test(run)
      ? [...segmenter.segment(run)].flatMap(({ segment, isWordLike }) => (isWordLike ? segment : []))
      : run,
  );
}

/** The zeros of Arabic, Persian, Devanagari, Bengali, Tamil, Thai, Lao, Burmese and Khmer. */
const zeros = [0x660, 0x6f0, 0x966, 0x9e6, 0xbe6, 0xe50, 0xed0, 0x1040, 0x17e0];

export function withPlainDigits(text: string): string {
  return text.replace(/(?![0-9])\p{Nd}/gu, (digit) => {
    const value = zeros.map((zero) => digit.charCodeAt(0) - zero).find((offset) => offset >= 0 && offset < 10);
    return String(value ?? digit);
  });
}
