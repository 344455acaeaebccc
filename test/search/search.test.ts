/** The page retriever. */
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { referencesIn } from "../../lib/documents/references.ts";
import { search } from "../../lib/index.ts";
import { languageOf, withPlainDigits } from "../../lib/language.ts";
import { bm25 } from "../../lib/search/bm25.ts";
import { fuse } from "../../lib/search/retriever.ts";
import { Terms } from "../../lib/search/terms.ts";
import { seeded } from "../derive/support.ts";
import { report } from "../documents/support.ts";
import { fixture } from "../models/helpers.ts";

const pdf = report();
const pagesFor = async (query, options) => (await search(pdf, query, options)).map(({ page }) => page);

test("BM25 is the formula's", () => {
  const weight = Math.log(1 + 1.5 / 1.5);
  expect(bm25([" a a b ", " c d e "], ["a"])).toEqual([expect.closeTo((weight * 2 * 2.2) / 3.2), 0]);
});

test.each([
  ["Who is employed as a carpenter?", 3],
  ["revenue of 1250.50", 2],
  ["the boats in Table 1", 2],
  ["what do the boats on page 3 say", 3],
  ["boats on page twelve", 2],
  ["boats on the last page", 3],
  ["carpenters on the cover", 1],
  ["boats 第3页", 3],
])("%s", async (query, page) => {
  expect((await pagesFor(query))[0]).toBe(page);
});

test("a range names each of its pages, and a query that matches nothing names none", async () => {
  expect(await pagesFor("pages 2-3")).toEqual([2, 3]);
  expect(await pagesFor("zebra")).toEqual([]);
  await expect(search(pdf, " ")).rejects.toThrow("The query");
});

test("references are found in each script, and not in ordinary words", () => {
  const found = (text) => referencesIn(text).map(({ kind, number }) => `${kind} ${number}`);
  expect(found("Fig. 2, Appendix B, มาตรา ๒๔, 表3, Bảng 4, halaman 9")).toEqual([
    "figure 2",
    "section b",
    "section 24",
    "table 3",
    "table 4",
    "page 9",
  ]);
  expect(found("a figure a reader sees, and a stable 3 part Introduction")).toEqual([]);
});

test.each([
  ["en", "The companies were running", "company runs"],
  ["id", "Perusahaan yang membeli dengan uang", "pembelian"],
  ["vi", "Những dữ liệu của người dùng", "du lieu"],
  ["zh", "应用程序的安全风险", "风险"],
  ["th", "สิทธิและเสรีภาพของปวงชนชาวไทย", "เสรีภาพ"],
  ["ta", "இந்த திட்டங்கள் நன்று", "திட்டம்"],
  ["my", "လူတိုင်းသည် ပညာသင်ယူနိုင်ခွင့်ရှိသည်", "ခွင့်"],
  ["tl", "Ang mga bata ay nasa paaralan", "paaralan"],
])("%s is recognised, parted and stemmed", (language, text, query) => {
  const terms = new Terms(languageOf(text));
  expect(languageOf(text)).toBe(language);
  expect(terms.of(query).length).toBeGreaterThan(0);
  expect(terms.of(text)).toEqual(expect.arrayContaining(terms.of(query)));
});

test("any text makes terms without spaces, and other digits read as ours", async () => {
  expect(withPlainDigits("๐๙ ௦௯ ၀၉")).toBe("09 09 09");
  const terms = new Terms("en");
  await fc.assert(
    fc.property(fc.string({ unit: "binary" }), (text) => terms.of(text).every((term) => /^\S+$/.test(term))),
    seeded,
  );
});

test("pictures are fused with words by rank", async () => {
  const [first, second, third] = fuse([9, 5, 0], [0.1, 0.9, 0.5]);
  expect([first, second, third]).toEqual(
    [1 / 61 + 1 / 63, 1 / 62 + 1 / 61, 1 / 63 + 1 / 62].map((each) => expect.closeTo(each, 9)),
  );
  const options = { retriever: fixture("qwen3-vl"), maxPixels: 8000 };
  const pages = await pagesFor("zebra", options);
  expect(pages.toSorted()).toEqual([1, 2, 3]);
  expect(await pagesFor("zebra", options)).toEqual(pages);
});

describe.runIf(process.env.DOCHOP_DATA)(
  "a phrase that is read off a page's picture is found",
  { timeout: 300_000 },
  () => {
    test.each([
      ["zh-owasp-top10-2010", "一个下拉列表包含6个授权给当前用户的资源", 10],
      ["id-owasp-top10-2010", "Apakah password baku telah diubah", 12],
      ["vi-owasp-top10-2010", "tìm hiểu mục đích trang là dành cho công khai", 14],
      ["th-draft-constitution-2016-01", "ถ้านายกรัฐมนตรีไม่ให้คำรับรอง ให้สภาผู้แทนราษฎรดำเนินการแก้ไข", 41],
      ["ta-open-tamil", "பத்துக்கும் மேற்பட்ட", 3],
      ["my-padauk-type-sample", "အသက်မွေးမှု ပညာများကို ယေဘုယျအားဖြင့်", 3],
    ])("%s", async (name, phrase, page) => {
      const [best] = await search(join(process.env.DOCHOP_DATA, "longdocs/multilingual", `${name}.pdf`), phrase);
      expect(best.page).toBe(page);
    });
  },
);
