/** What documents call their parts, in each language: for captions and headings, and for questions that name them. */
import { withPlainDigits } from "../language.ts";

const names = {
  page: "page|slide|pp?\\.|halaman|muka surat|pahina|trang|หน้า(?:ที่)?|பக்கம்|စာမျက်နှာ",
  table: "table|tab\\.|tabel|jadual|talahanayan|bảng|表格?|ตาราง(?:ที่)?|அட்டவணை|ဇယား",
  figure: "figure|fig\\.?|chart|diagram|plate|gambar|rajah|larawan|pigura|hình|图表?|圖表?|(?:รูป|ภาพ)(?:ที่)?|படம்|ပုံ",
  section:
    "section|chapter|appendix|article|annex|exhibit|unit|part|note|item|bab|pasal|bagian|bahagian|lampiran|kabanata|seksyon|chương|mục|điều|附录|附錄|มาตรา|หมวด|บทที่|பிரிவு|அத்தியாயம்|အခန်း",
};

export interface Reference {
  kind: keyof typeof names;
  /** As written, in lower case: `table`, `fig.`, `chapter`. */
  name: string;
  /** Such as `3`, `2.1`, `a` or `iv`. */
  number: string;
  /** Where it starts and ends in the text. */
  span: [number, number];
}

const number = "[A-Z]?\\d+(?:\\.\\d+)*|(?<=\\s)(?:[IVX]+|[A-Z])(?:\\.\\d+)*(?![\\p{L}'’])";
const kinds = Object.entries(names).map(([kind, words]) => `(?<${kind}>${words})`);
const pattern = new RegExp(`(?<![a-z])(?:${kinds.join("|")})s?\\s*(?:no\\.\\s*|#)?(?<number>${number})`, "giu");
/** Chinese puts the number first. */
const chinese = /第\s*(?<number>\d+)\s*(?:(?<page>[页頁])|(?<section>[章节節条條]))/g;

export function referencesIn(text: string): Reference[] {
  const plain = withPlainDigits(text);
  return [...plain.matchAll(pattern), ...plain.matchAll(chinese)].flatMap(({ 0: whole, groups = {}, index }) => {
    const kind = (Object.keys(names) as Reference["kind"][]).find((each) => groups[each]);
    const { number = "" } = groups;
    // "the figure a reader sees" names no figure.
    if (!kind || /^[a-z]+$/.test(number)) return [];
    const name = groups[kind]?.toLowerCase() ?? "";
    return [{ kind, name, number: number.toLowerCase(), span: [index, index + whole.length] }];
  });
}

/** The part that a caption or a heading names at its start. */
export function openingOf(text: string): Reference | undefined {
  return referencesIn(text.slice(0, 40)).find(({ span }) => span[0] === 0);
}
