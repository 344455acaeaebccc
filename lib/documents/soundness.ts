/** Mends a text layer's known faults, and judges whether what is left can be trusted. */
import type { Word } from "./geometry.ts";

/** Windows' Thai fonts keep shifted forms of these letters and marks in the private-use area, from U+F700. */
const thaiForms =
  "\u0e10\u0e34\u0e35\u0e36\u0e37\u0e48\u0e49\u0e4a\u0e4b\u0e4c\u0e48\u0e49\u0e4a\u0e4b\u0e4c\u0e0d\u0e31\u0e4d\u0e47\u0e48\u0e49\u0e4a\u0e4b\u0e4c\u0e38\u0e39\u0e3a";

export function mend(words: Word[]): Word[] {
  const isThai = words.some(({ text }) => /\p{sc=Thai}/u.test(text));
  return words.map((word) => {
    if (/^[ -~]*$/.test(word.text)) return word;
    const text = word.text
      .replace(/[\uf700-\uf71a]/g, (form) => (isThai ? thaiForms.charAt(form.charCodeAt(0) - 0xf700) : form))
      .replaceAll("\u0e4d\u0e32", "\u0e33")
      // Symbol fonts' bullets, and ligatures.
      .replace(/^[\uf000-\uf0ff]$/, "•")
      .replace(/[\ufb00-\ufb06]/g, (ligature) => ligature.normalize("NFKC"));
    return { ...word, text: text.normalize("NFC") };
  });
}

export function isGarbled(words: Word[]): boolean {
  // Rows of dots and dashes say nothing either way.
  const text = words.map(({ text }) => text.replace(/^[.·…_•|-]+$|([._-])\1{2,}/gu, "")).join(" ");
  const count = (pattern: RegExp, within = text) => within.match(pattern)?.length ?? 0;
  const [all, latin] = [count(/\S/gu), count(/\p{sc=Latin}/gu)];
  const unmapped = count(/[\ufffd\p{Co}\p{Cc}]/gu);
  const strayMarks = count(/ (?!\p{sc=Thai})\p{M}/gu);
  // A font with a private encoding turns prose into punctuation, or into letters with too few vowels.
  const lacksVowels = latin > 200 && count(/[aeiouy]/gi, text.normalize("NFD")) < 0.2 * latin;
  return unmapped + strayMarks > 0.03 * all || count(/[\p{L}\p{M}\p{N}]/gu) < 0.35 * all || lacksVowels;
}
