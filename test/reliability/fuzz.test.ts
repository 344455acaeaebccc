/** The parsers that dochop has of its own give a result or one of its errors, whatever they are fed. FUZZ sets the number of runs. */
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { findFault } from "../../lib/derive/check.ts";
import { compileFormula } from "../../lib/derive/formula.ts";
import { holds } from "../../lib/derive/operators.ts";
import { markOf } from "../../lib/derive/printed.ts";
import { readReplies } from "../../lib/derive/reading.ts";
import { calculator } from "../../lib/derive/task.ts";
import { equal, toNumber } from "../../lib/derive/values.ts";
import { DochopError } from "../../lib/errors.ts";
import { resultOf } from "../../lib/extract/field.ts";
import { encodeTensors, readFloats } from "../../lib/models/safetensors.ts";
import { readSheet } from "../../lib/sheet.ts";
import { temporaryFolder } from "../models/helpers.ts";

const runs = { seed: 1, numRuns: Number(process.env.FUZZ ?? 1000) };
const soup = (...words) =>
  fc
    .array(
      fc.oneof({ weight: 12, arbitrary: fc.constantFrom(...words) }, fc.string({ unit: "binary", maxLength: 2 })),
      { maxLength: 24, size: "max" },
    )
    .map((all) => all.join(""));
const number = fc.oneof(
  fc.constantFrom("0", "1", "-2.50", "1.234", "1,234", "12,50", "9".repeat(60), `0.${"0".repeat(55)}1`, "RM 5", "x"),
  fc.nat().map(String),
);

function unlessRefused(error) {
  if (!(error instanceof DochopError)) throw error;
}

test("numbers", async () => {
  const text = fc
    .array(fc.constantFrom(..."0001259..,,' -+()$€%๓５", "RM", "rp.", "\u2212"), { maxLength: 9 })
    .map((all) => all.join(""));
  const property = (printed) => {
    const plain = toNumber(printed)?.toFixed();
    markOf(printed);
    if (plain === undefined) return;
    expect(equal(plain, printed)).toBe(true);
    const significant = (digits) =>
      digits
        .normalize("NFKC")
        .replaceAll("๓", "3")
        .replace(/\D/g, "")
        .replace(/^0+|0+$/g, "");
    expect(significant(plain)).toBe(significant(printed));
  };
  await fc.assert(fc.property(text, property), { ...runs, numRuns: 10 * runs.numRuns });
});

test("formulas", async () => {
  const { formula } = fc.letrec((tie) => ({
    formula: fc.oneof(
      fc.constantFrom("sum", "mean", "product", "count", "x1", "x2", "x0", "0", "2", "100", "99999999", "constructor"),
      fc.tuple(tie("formula"), fc.constantFrom(..."+-*/"), tie("formula")).map((parts) => `(${parts.join(" ")})`),
      fc
        .tuple(fc.constantFrom("round", "max", "count", "match"), tie("formula"), tie("formula"))
        .map(([name, a, b]) => `${name}(${a}, ${b})`),
    ),
  }));
  const property = (text, evidence) => {
    try {
      const { steps, answer } = compileFormula(text, evidence);
      expect(steps.every(holds) && answer !== "").toBe(true);
    } catch (error) {
      unlessRefused(error);
    }
  };
  await fc.assert(
    fc.property(
      fc.oneof(formula, soup(..."()-+*/,. 1", "sum", "round", "x1")),
      fc.array(number, { maxLength: 4 }),
      property,
    ),
    runs,
  );
});

test("traces", async () => {
  const lines = [
    "<raw>\n",
    "</raw>\n",
    "<answer>",
    "</answer>",
    "<column>\n",
    "</column>\n",
    "largest 2 =",
    "above ",
    "\n",
    " + ",
    " / ",
    " = ",
    " =",
    "round(",
    ", ",
    ")",
    "|",
    "absent",
    "1.234",
    "0",
    "7",
    "7\n",
  ];
  const fields = fc.constantFrom(
    { type: "number" },
    { type: "number", formula: "mean", decimalMark: "comma" },
    { type: "date" },
    { type: "list", columns: [{ key: "a", type: "number" }] },
  );
  const property = (text, field) => {
    expect(calculator.append(`${text} =`).length).toBeLessThan(text.length + 200);
    const reading = readReplies(
      [{ text, finish: "stop", logprobs: [0] }],
      "",
      field.type === "list" || "formula" in field,
    );
    const { value, reason } = resultOf(field, [{ ...reading, page: 1 }]);
    if (value === null) expect(reason).toBeTruthy();
    else if (!field.formula && !field.columns) expect(findFault(reading, "")).toBeUndefined();
  };
  await fc.assert(fc.property(soup(...lines), fields, property), runs);
});

test("safetensors headers", async () => {
  const file = join(temporaryFolder(), "a.safetensors");
  const whole = encodeTensors(
    [
      { name: "a", shape: [2, 1], data: Float32Array.of(1, 2) },
      { name: "b", shape: [], data: Float32Array.of(3) },
    ],
    { x: "y" },
  );
  const edits = fc.array(
    fc.tuple(fc.nat(whole.length - 1), fc.oneof(fc.nat(255), fc.constantFrom(...Buffer.from('0189-e",[]{}')))),
    { maxLength: 3 },
  );
  const property = async (changes, length) => {
    const bytes = Buffer.from(whole);
    for (const [at, byte] of changes) bytes[at] = byte;
    writeFileSync(file, bytes.subarray(0, length));
    const { tensors = [] } = (await readFloats(file).catch(unlessRefused)) ?? {};
    for (const { shape, data } of tensors) expect(data.length).toBe(shape.reduce((a, b) => a * b, 1));
  };
  await fc.assert(fc.property(edits, fc.option(fc.nat(whole.length), { nil: undefined, freq: 2 }), property), runs);
});

test("sheets", async () => {
  const property = async (text) => {
    const rows = (await readSheet(Buffer.from(text), "a.csv", ["a"]).catch(unlessRefused)) ?? [];
    for (const { cells } of rows) expect(Object.values(cells).every((cell) => cell !== "")).toBe(true);
  };
  await fc.assert(fc.property(soup(...',;\t"\r\n ab', "a,b\n", "__proto__"), property), runs);
});
