/** Comparing values, and exact arithmetic on them. */
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { compute, holds, type OperatorName } from "../../lib/derive/operators.ts";
import { equal } from "../../lib/derive/values.ts";
import { amount, seeded } from "./support.ts";

test.each([
  ["1,000.00", "1000", true],
  [".50", "0.5", true],
  ["-0.00", "0", true],
  ["−５", "-5", true],
  ["  Große  STRASSE ", "grosse straße", true],
  ["Cafe\u0301", "café", true],
  ["00123", "123", false],
  ["1e3", "1000", false],
  ["1,00", "100", false],
  ["0.3", "0.30000000000000004", false],
  ["9007199254740993", "9007199254740992", false],
])("%j equals %j: %s", (a, b, expected) => {
  expect(equal(a, b)).toBe(expected);
});

test.each<[OperatorName, string, string, string | undefined]>([
  ["add", "0.1", "0.2", "0.3"],
  ["add", "2,197.00", "3", "2200.00"],
  ["sub", "1.50", "1.50", "0.00"],
  ["mul", "9.80", "2", "19.60"],
  ["mul", "1.25", "1.25", "1.5625"],
  ["div", "36.00", "4", "9.00"],
  ["div", "2", "3", "0.666667"],
  ["div", "-2", "3", "-0.666667"],
  ["div", "1", "128", "0.0078125"],
  ["div", "1", "0.00", undefined],
  ["max", "2,197.00", "8", "2,197.00"],
  ["min", "-1", "0.5", "-1"],
  ["round", "2.345", "2", "2.35"],
  ["round", "-0.001", "2", "0.00"],
  ["round", "2", "0.5", undefined],
  ["round", "2", "999999999", undefined],
  ["count", "2", "Latte", "3"],
  ["add", "00123", "1", undefined],
])("%s(%s, %s) is %s", (op, a, b, expected) => {
  expect(compute({ op, args: [a, b] })).toBe(expected);
});

test("a judgement holds if it is yes or no", () => {
  const outcomes = ["Yes", "no", "maybe"].map((result) => holds({ op: "is_checked", args: ["Renewal"], result }));
  expect(outcomes).toEqual([true, true, false]);
});

test("subtraction undoes addition, and division multiplication", async () => {
  const undoes = (forward: OperatorName, back: OperatorName, a: string, b: string) =>
    holds({ op: back, args: [compute({ op: forward, args: [a, b] }) ?? "", b], result: a });
  const nonZero = amount.filter((value) => !equal(value, "0"));
  await fc.assert(
    fc.property(amount, nonZero, (a, b) => undoes("add", "sub", a, b) && undoes("mul", "div", a, b)),
    seeded,
  );
});
