/** Rendering traces, and reading whatever a model writes. */
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { scoreCompletion } from "../../lib/derive/rewards.ts";
import { parseTrace, renderPrompt, renderTrace } from "../../lib/derive/trace.ts";
import { amount, labelled, seeded } from "./support.ts";

const sum = labelled({ evidence: ["105.00", "135.00", "40.00"], formula: "sum" });

test("the prompt gives the key and the description", () => {
  expect(renderPrompt({ key: "total", description: "The sum." })).toBe("Derive total: The sum.");
});

test("a trace is a plan, evidence, steps and an answer", () => {
  expect(renderTrace(sum).split("\n")).toEqual([
    "To answer this, I need to identify: line totals.",
    "<raw>",
    "105.00",
    "135.00",
    "40.00",
    "</raw>",
    "105.00 + 135.00 = 240.00",
    "240.00 + 40.00 = 280.00",
    "<answer>280.00</answer>",
  ]);
});

test("an absent field is a plan and an answer", () => {
  const text = "To answer this, I need to identify: line totals.\n<answer>absent</answer>";
  expect(renderTrace(labelled({ answer: null }))).toBe(text);
});

test("a rendered trace reads back the same, after a leading space and with CRLF", async () => {
  const formula = fc.constantFrom("sum", "max - min", "round(mean, 2)", "count", "first * last", "first");
  const property = fc.property(fc.array(amount, { minLength: 1 }), formula, (evidence, formula) => {
    const trace = labelled({ evidence, formula });
    expect(parseTrace(` ${renderTrace(trace).replaceAll("\n", "\r\n")}`)).toMatchObject(trace);
  });
  await fc.assert(property, seeded);
});

test.each([
  ["5--3=8", "sub", ["5", "-3"], "8"],
  ["-5 * -3 = 15", "mul", ["-5", "-3"], "15"],
  ["max(2,197.00, 1,000) = 2,197.00", "max", ["2,197.00", "1,000"], "2,197.00"],
  ["min(1.5,2) = 1.5", "min", ["1.5", "2"], "1.5"],
  ["match(Latte, large (hot), drinks) = yes", "match", ["Latte, large (hot)", "drinks"], "yes"],
  ["count(0, Smith, J.) = 1", "count", ["0", "Smith, J."], "1"],
  ["is_checked(a = b, c) = no", "is_checked", ["a = b, c"], "no"],
])("%s is a step", (line, op, args, result) => {
  expect(parseTrace(line).steps).toEqual([{ op, args, result }]);
});

test.each(["1 + 2 + 3 = 6", "Sub-total = 5", "1 + 2 =", "max(1) = 1", "sqrt(4) = 2", "1e9 + 1 = 2"])(
  "%s is not a step",
  (line) => expect(parseTrace(line).parts).toEqual([]),
);

test("a block that is never closed is missing, and hides nothing after it", () => {
  expect(parseTrace("<raw>\n1\n2\n1 + 2 = 3\n<answer>3</answer>").parts).toEqual(["steps", "answer"]);
  expect(parseTrace("<raw>\n1\n</raw>\n<answer>1").parts).toEqual(["evidence"]);
});

test("the first of several answers counts", () => {
  expect(parseTrace("<answer>1</answer><answer>2</answer>").answer).toBe("1");
});

test("any text earns from 0 to 4.5", async () => {
  const pieces = fc.constantFrom(...renderTrace(sum).split(/(?<=\s)/), "max(", ")", ", ", "/ 0 ", "</answer>");
  const text = fc.array(fc.oneof(pieces, pieces, fc.string({ unit: "binary" })), { size: "medium" });
  const property = fc.property(text, (parts) => {
    const { reward } = scoreCompletion(sum, parts.join(""));
    return reward >= 0 && reward <= 4.5;
  });
  await fc.assert(property, seeded);
});

// At this size, quadratic work would overrun the test's time limit many times over.
const many = (text: string) => text.repeat(400_000 / text.length);
test.each([
  ["huge exponents", "1e999999999 + 1e-999999999 = 1\n<answer>1e999999999</answer>"],
  ["long numbers", `${many("9")} * ${many("9")} = 1`],
  ["open tags", many("<raw><answer>")],
  ["spaces", `1${many(" ")}x = 1`],
  ["signs", `${many("1-")} x = 1`],
  ["commas", `max(${many("1,")}) = 1`],
  ["combining marks", `<answer>a${many("\u0301")}${many("\u0316")}</answer>`],
])("%s cost linear time", (_, text) => {
  expect(scoreCompletion(sum, text)).toMatchObject({ steps: 0, answer: 0 });
});
