/** From what a model wrote on each page to a field's value, or to the reason that there is none. */
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readReplies } from "../../lib/derive/reading.ts";
import { renderTrace } from "../../lib/derive/trace.ts";
import { votesIn } from "../../lib/extract/convention.ts";
import { toDate } from "../../lib/extract/dates.ts";
import { needsEvidenceOnly, resultOf } from "../../lib/extract/field.ts";
import { amount, labelled, seeded } from "../derive/support.ts";

const reply = (text, probability = 0.5, finish = "stop") => ({ text, finish, logprobs: [Math.log(probability)] });
const derived = (formula, ...evidence) => renderTrace(labelled({ evidence, formula }));
const printed = (value) => derived("first", value);
const absent = renderTrace(labelled({ answer: null }));

/** A page is one reply's text, or a list of replies. */
function result({ words = "", ...changes }, ...pages) {
  const field = { key: "total", description: "A field.", type: "number", ...changes };
  const readings = pages.map((page, index) => ({
    ...readReplies(typeof page === "string" ? [reply(page)] : page, field.description, needsEvidenceOnly(field)),
    page: index + 1,
    votes: votesIn(words.split(" ")),
  }));
  return resultOf(field, readings);
}

test("a derived value comes with its working", () => {
  expect(result({}, derived("sum", "1.234,50", "(4,50)"))).toEqual({
    ...{
      value: 1230,
      evidence: ["1.234,50", "(4,50)"],
      evidencePages: [1, 1],
      evidenceBoxes: [null, null],
      page: 1,
      verified: true,
      confidence: 0.5,
    },
    steps: [{ op: "add", args: ["1.234,50", "(4,50)"], result: "1230.00" }],
  });
});

test.each([
  ["31.00", "is not a trace"],
  ["<answer>31.00</answer>", "lists no evidence"],
  ["1 + 2 = 3\n<answer>3</answer>", "lists no evidence"],
  ["<raw>\n5\n</raw>\n<answer>31.00</answer>", "is not in the evidence"],
  ["<raw>\n5\n6\n</raw>\n5 + 7 = 12\n<answer>12</answer>", "7 is not in the evidence"],
  ["<raw>\n5\n6\n</raw>\n5 + 6 = 12\n<answer>12</answer>", "is 11, not 12"],
  [[reply("<raw>\n5\n", 0.5, "length")], "ran out of tokens"],
  [absent, "on no page"],
  [printed("Tea"), "is not a number"],
  [printed("12345678901234567891"), "make the field text"],
])("%j gives null: %s", (page, reason) => {
  expect(result({}, page)).toMatchObject({ value: null, verified: false, reason: expect.stringContaining(reason) });
});

test.each([
  [{ type: "identifier" }, "00123", "00123"],
  [{ type: "number" }, "12.5 %", 12.5],
  [{ type: "boolean" }, "No", false],
  [{ type: "choice", choices: ["Card", "Cash"] }, "CASH", "Cash"],
  [{ type: "choice", choices: ["Card", "Cash"] }, "Cheque", null],
  [{ type: "date" }, "25/12/2018 8:13:39 PM", "2018-12-25"],
])("%j reads %s as %j", (field, text, value) => {
  expect(result(field, printed(text)).value).toBe(value);
});

test("a formula needs only the evidence, and a list has a row a line", () => {
  expect(result({ formula: "max - min" }, "<raw>\n3\n9\n</raw>\n3 + 9 = 1").value).toBe(6);
  expect(result({ formula: "x3" }, printed("3")).reason).toContain("there is no x3");
  const list = {
    type: "list",
    columns: [
      { key: "item", type: "text" },
      { key: "price", type: "number" },
    ],
  };
  expect(result(list, derived("last", "Tea | 2,50", "Bag |"), printed("Jam | 4"))).toMatchObject({
    value: [
      { item: "Tea", price: 2.5 },
      { item: "Bag", price: null },
      { item: "Jam", price: 4 },
    ],
    evidencePages: [1, 1, 2],
  });
  expect(result(list, printed("Tea 2.50")).reason).toContain("does not have 2 cells");
});

describe("over several pages", () => {
  test("a sum is the same however its rows fall on the pages, and each row keeps its page", async () => {
    const pages = fc.array(fc.array(amount, { maxLength: 4 }), { minLength: 1, maxLength: 4 });
    const property = (rows) => {
      fc.pre(rows.some((page) => page.length > 1));
      const texts = rows.map((page) => (page.length > 0 ? derived("sum", ...page) : absent));
      const expected = {
        value: result({}, derived("sum", ...rows.flat())).value,
        evidencePages: rows.flatMap((page, index) => page.map(() => index + 1)),
      };
      expect(result({}, ...texts)).toMatchObject(expected);
      expect(result({ formula: "sum" }, ...texts)).toMatchObject(expected);
    };
    await fc.assert(fc.property(pages, property), seeded);
  });

  test("ranges and means are redone over all the evidence", () => {
    expect(result({}, derived("max - min", "3", "5"), derived("max - min", "10", "20")).value).toBe(17);
    expect(result({}, derived("mean", "3", "5", "7"), derived("mean", "10", "20")).value).toBe(9);
  });

  test("a printed value may repeat, but not differ", () => {
    expect(result({}, absent, printed("7"), printed("7.00"))).toMatchObject({ value: 7, page: 2 });
    expect(result({}, printed("7"), printed("8")).reason).toContain("7 on page 1, 8 on page 2");
    expect(result({}, derived("x1 - x2", "9", "2"), derived("x1 - x2", "9", "2")).value).toBeNull();
  });

  test("one page that does not check spoils the field", () => {
    expect(result({ formula: "sum" }, printed("7"), "Sorry")).toMatchObject({
      value: null,
      reason: "page 2: the reply is not a trace",
    });
  });
});

test("samples vote, and those that do not check count against the winner", () => {
  const replies = [
    reply(printed("8"), 0.9),
    reply(printed("7"), 0.1),
    reply(printed("7.0"), 0.2),
    reply("9"),
    reply("9"),
  ];
  expect(result({}, replies)).toMatchObject({ value: 7, evidence: ["7.0"], confidence: 0.4 });
});

describe("dates", () => {
  test.each([
    ["2024-03-04", undefined],
    ["4 March 2024", undefined],
    ["Mon, Mar 4th, 2024", undefined],
    ["04-MAR-2024", "mdy"],
    ["04/03/2024", "dmy"],
    ["3/4/24", "mdy"],
    ["2024-03-04T10:00", "dmy"],
    ["2024年3月4日", undefined],
  ])("%s, in order %s", (text, order) => {
    expect(toDate(text, order)).toBe("2024-03-04");
  });

  test.each([
    ["04/03/2024", "give the field a dateOrder"],
    ["25/12/18", "could be"],
    ["30/02/2024", "not a date"],
    ["March 2024", "not a date"],
  ])("%s is refused", (text, cause) => {
    expect(() => toDate(text)).toThrow(cause);
  });
});

describe("1,234 and 1.234 are read by their document's convention", () => {
  const [english, german] = [{ words: "3.1 Tax 12.50, due" }, { words: "3.1 3.2 Steuer 12,50 am 12.03.2026" }];

  test.each([
    [english, printed("1,234"), 1234],
    [english, printed("1.234"), 1.234],
    [german, printed("1,234"), 1.234],
    [german, printed("1.234"), 1234],
    [german, derived("max - min", "950", "1.200", "1.100"), null],
    [{ ...german, formula: "max - min" }, derived("max - min", "950", "1.200", "1.100"), 250],
    [german, derived("x1 - x2 + 1", "1.000", "5"), 996],
    [{ words: "Total Rp 23.000" }, derived("sum", "15.000", "8.000"), 23000],
    [{ decimalMark: "comma" }, printed("1.234"), 1234],
    [{ type: "identifier", ...german }, printed("1.234"), "1.234"],
    [
      {
        type: "list",
        columns: [
          { key: "a", type: "text" },
          { key: "n", type: "number" },
        ],
        ...german,
      },
      printed("1.000 | 2.000"),
      [{ a: "1.000", n: 2000 }],
    ],
  ])("case %#", (field, reply, value) => {
    expect(result(field, reply).value).toEqual(value);
  });

  test.each(["", "12.50 12,50"])("and give null where its words are %j", (words) => {
    expect(result({ words }, printed("1,234"))).toMatchObject({
      value: null,
      reason: expect.stringContaining("decimalMark"),
    });
  });

  test("a sum in any locale is right or null", async () => {
    const amounts = fc.array(fc.integer({ min: 1, max: 2_000_000 }), { minLength: 1, maxLength: 5 });
    const property = (locale, all, hasCents) => {
      const words = hasCents ? (0.25).toLocaleString(locale) : "";
      const reply = `<raw>\n${all.map((each) => each.toLocaleString(locale)).join("\n")}\n</raw>`;
      const { value } = result({ words, formula: "sum" }, reply);
      expect([all.reduce((a, b) => a + b), null]).toContain(value);
    };
    await fc.assert(
      fc.property(
        fc.constantFrom("en-US", "de-DE", "en-IN", "id-ID", "th-TH-u-nu-thai"),
        amounts,
        fc.boolean(),
        property,
      ),
      seeded,
    );
  });
});
