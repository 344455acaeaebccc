/** From a label's steps or formula to a checked trace. */
import { expect, test } from "vitest";
import type { Label } from "../../lib/derive/label.ts";
import type { OperatorName, Step } from "../../lib/derive/operators.ts";
import { renderTrace } from "../../lib/derive/trace.ts";
import { labelled } from "./support.ts";

const evidence = ["4.00", "2.00", "9.00"];
const step = (op: OperatorName, a: string, b: string, result: string): Step => ({ op, args: [a, b], result });
const stepsOf = (label: Partial<Label>) =>
  renderTrace(labelled({ evidence, ...label }))
    .split("\n")
    .filter((line) => line.includes("="));

test.each([
  ["mean", ["4.00 + 2.00 = 6.00", "6.00 + 9.00 = 15.00", "15.00 / 3 = 5.00"]],
  ["count", ["count(0, 4.00) = 1", "count(1, 2.00) = 2", "count(2, 9.00) = 3"]],
  ["last - first * 1.5", ["4.00 * 1.5 = 6.00", "9.00 - 6.00 = 3.00"]],
  ["x3 - x2 - x1", ["9.00 - 2.00 = 7.00", "7.00 - 4.00 = 3.00"]],
  ["-(x1 + x2)", ["4.00 + 2.00 = 6.00", "0 - 6.00 = -6.00"]],
  ["round(x2 / x3, 2)", ["2.00 / 9.00 = 0.222222", "round(0.222222, 2) = 0.22"]],
  ["MAX * max", ["max(4.00, 2.00) = 4.00", "max(4.00, 9.00) = 9.00", "9.00 * 9.00 = 81.00"]],
  ["first", []],
])("the formula %s compiles to steps", (formula, steps) => {
  expect(stepsOf({ formula })).toEqual(steps);
});

test("operands and results take their printed form, and constants keep theirs", () => {
  const doubled = [step("mul", "4", "2", "8"), step("add", "8", "2", "10")];
  expect(stepsOf({ steps: doubled, answer: "10" })).toEqual(["4.00 * 2 = 8.00", "8.00 + 2.00 = 10.00"]);
  expect(stepsOf({ steps: [step("mul", "4", "2", "8")], answer: "8" })).toEqual(["4.00 * 2.00 = 8.00"]);
  expect(stepsOf({ steps: [step("count", "2", "2", "3")], answer: "3" })).toEqual(["count(2, 2.00) = 3"]);
});

test("a step may use the description's numbers and categories", () => {
  const field = { key: "tax", description: "Tax at 0.060 on Drinks." };
  const steps = [step("match", "Latte", "drinks", "yes"), step("mul", "5", "0.06", "0.3")];
  const label = { field, evidence: ["Latte", "5.00"], steps, answer: "0.3" };
  expect(stepsOf(label)).toEqual(["match(Latte, drinks) = yes", "5.00 * 0.060 = 0.300"]);
});

test.each<[Partial<Label>, string]>([
  [{ field: { key: "netAmount_due", description: "Due." } }, "net amount due"],
  [{ plan: "the rows." }, "the rows"],
  [{ plan: "To answer this, I need to identify: the rows." }, "the rows"],
])("the plan of %j is %j", (label, plan) => {
  expect(labelled({ evidence, formula: "sum", ...label }).plan).toBe(plan);
});

test.each<[Partial<Label>, string]>([
  [{ formula: "summ" }, 'unknown name "summ" (the nearest is "sum")'],
  [{ formula: "max -" }, "expected a number or a name at the end"],
  [{ formula: "max min" }, 'expected an operator before "min"'],
  [{ formula: "(sum" }, 'expected ")"'],
  [{ formula: "sum(x1)" }, '"sum" takes no brackets'],
  [{ formula: "x4" }, "the evidence runs from x1 to x3"],
  [{ formula: "sum / 0" }, "15.00 / 0 has no result"],
  [{ formula: "sum", evidence: [] }, "there is no evidence"],
  [{ formula: "sum", evidence: ["Tea 5", "1"] }, "add takes a number and a number"],
  [{ formula: "sum", answer: "16" }, "gives 15.00, not the answer 16"],
  [{ formula: "sum", steps: [step("add", "4", "2", "6")] }, "not both"],
  [{ steps: [step("add", "4", "2", "7")], answer: "7" }, "step 1: 4.00 + 2.00 is 6.00, not 7"],
  [{ steps: [step("add", "4", "5", "9")], answer: "9" }, "step 1: 5 is not in the evidence"],
  [{ steps: [step("add", "4", "2", "6")], answer: "15" }, "the steps reach 6.00, not the answer 15"],
  [{ steps: [step("match", "4", "2", "true")], answer: "true" }, "is yes or no, not true"],
  [{ answer: "15" }, "the answer 15 is not in the evidence"],
  [{ answer: null }, "an absent field has no evidence"],
  [{ evidence: ["</raw>"], answer: "</raw>" }, "would be misread"],
  [{}, "answer: is missing"],
])("%j is refused", (label, cause) => {
  expect(() => labelled({ evidence, ...label })).toThrow(cause);
});
