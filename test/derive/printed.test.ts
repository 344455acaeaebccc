/** Numbers as they are printed around the world. */
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { markOf } from "../../lib/derive/printed.ts";
import { calculator } from "../../lib/derive/task.ts";
import { toNumber } from "../../lib/derive/values.ts";
import { labelled, seeded } from "./support.ts";

test.each([
  ["1.234,50", 1234.5],
  ["12,5", 12.5],
  ["0,125", 0.125],
  ["1,234", 1234],
  ["1.234", 1.234],
  ["(12.00)", -12],
  ["($1,200)", -1200],
  ["12.00-", -12],
  ["-$5", -5],
  ["$-5", -5],
  ["5,00 €", 5],
  ["1'234.50", 1234.5],
  ["12,34,567.00", 1234567],
  ["−3", -3],
  [".5", 0.5],
  ["1 234,50", 1234.5],
  ["1,23,456.00", 123456],
  ["RM 5.00", 5],
  ["RM5", 5],
  ["-US$5", -5],
  ["(12.00 EUR)", -12],
  ["Rp 1.250.000", 1250000],
  ["15%", 15],
  ["(2.5 %)", -2.5],
  ["１２．５", 12.5],
  ["๑,๒๓๔.๕๐ บาท", 1234.5],
])("%s is %d", (text, value) => {
  expect(toNumber(text)?.toNumber()).toBe(value);
});

test.each([
  "00123",
  "1e3",
  "(1)",
  "-5-",
  "1,23.4",
  "1.2.3",
  "10.200.100.100",
  "12 345 678",
  "5.",
  "$",
  "top 10",
  "A5",
  "$5%",
  "",
])("%j is text", (text) => {
  expect(toNumber(text)).toBeUndefined();
});

test("an amount in any of these locales adds up, and its trace reads back", async () => {
  const locale = fc.constantFrom("en-US", "de-DE", "fr-FR", "de-CH", "en-IN", "pt-BR", "sv-SE");
  const cents = fc.array(fc.integer({ min: -999_999_999, max: 999_999_999 }), { minLength: 2, maxLength: 5 });
  const property = (name, amounts) => {
    const evidence = amounts.map((each) =>
      (each / 100).toLocaleString(name, { minimumFractionDigits: 2 }).replace(/\s/g, " "),
    );
    expect(labelled({ evidence, formula: "sum" }).answer).toBe((amounts.reduce((a, b) => a + b) / 100).toFixed(2));
    expect(Number(toNumber(labelled({ evidence, formula: "max" }).answer))).toBe(Math.max(...amounts) / 100);
  };
  await fc.assert(fc.property(locale, cents, property), seeded);
});

test.each([
  ["point", ["12.50", "1,234.5", "1,234,567", "0.125", "2.5%", "$1,234", "1,200円"]],
  ["comma", ["12,50", "1.234,5", "1.234.567", "0,125", "2,5 %", "rp 15.000"]],
  [undefined, ["1,234", "1.234", "3.1", "12", "€1.234", "$1.234", "12.03.2026", "tea, large"]],
])("numbers that show the decimal mark to be %s", (mark, texts) => {
  expect(texts.map(markOf)).toEqual(texts.map(() => mark));
});

test("a label whose sum would be a thousand times off is refused", () => {
  expect(() => labelled({ evidence: ["1.234", "12,50"], formula: "sum" })).toThrow("write it as 1234");
});

test("a percentage is multiplied without its sign, and never with it", () => {
  const { steps, answer } = labelled({ evidence: ["RM 200", "15%"], formula: "x1 * x2 / 100" });
  expect([steps[0].args, answer]).toEqual([["RM 200", "15"], "30"]);
  expect(["200 * 15% =", "20% - 15% ="].map(calculator.append)).toEqual(["", " 5\n"]);
});
