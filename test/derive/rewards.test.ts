/** The four rewards, against cases worked out on paper. */
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { readExamples } from "../../lib/derive/examples.ts";
import { scoreCompletion } from "../../lib/derive/rewards.ts";
import { renderTrace } from "../../lib/derive/trace.ts";
import { amount, labelled, seeded } from "./support.ts";

const labels = {
  sum: labelled({ evidence: ["10", "20", "40", "80"], formula: "sum" }),
  range: labelled({ evidence: ["9", "4"], formula: "max - min" }),
  printed: labelled({ evidence: ["00123"], answer: "00123" }),
  absent: labelled({ answer: null }),
};

const plan = "To answer this, I need to identify: anything.\n";
const raw = (evidence: string) => `<raw>\n${evidence.replaceAll(" ", "\n")}\n</raw>\n`;
const trace = (evidence: string, steps: string, answer: string) =>
  `${plan}${raw(evidence)}${steps.replaceAll("; ", "\n")}\n<answer>${answer}</answer>`;
const all = "10 20 40 80";

// The expected parts are format, grounding, steps and answer.
test.each<[string, keyof typeof labels, string, number[]]>([
  ["another order of addition", "sum", trace(all, "80+20=100; 10+100=110; 110+40=150", "150.0"), [1, 1, 1, 1]],
  ["a slip, carried on", "sum", trace(all, "10+20=30; 30+40=60; 60+80=140", "140"), [1, 1, 1 / 3, 0]],
  ["a slip, put right", "sum", trace(all, "80+20=90; 80+20=100; 100+10=110; 110+40=150", "150"), [1, 1, 1, 1]],
  ["a value used twice", "sum", trace(all, "80+20=100; 100+20=120", "120"), [1, (2 + 2 / 4) / 3, 1 / 3, 0]],
  ["a value added to itself", "sum", trace(all, "10+10=20", "20"), [1, (2 + 1 / 4) / 3, 0, 0]],
  ["a missed row", "sum", trace("10 20 40", "10+20=30; 30+40=70", "70"), [1, (1 + 3 / 4 + 3 / 4) / 3, 2 / 3, 0]],
  ["a repeated row", "range", trace("9 4 4", "9-4=5; 4+1=5", "5"), [1, (2 / 3 + 1 + 1) / 3, 1 / 3, 1]],
  ["swapped operands of max and min", "range", trace("4 9", "max(4, 9)=9; min(4, 9)=4; 9-4=5", "5"), [1, 1, 1, 1]],
  ["swapped operands of -", "range", trace("9 4", "max(9, 4)=9; min(9, 4)=4; 4-9=5", "5"), [1, 1, 2 / 3, 1]],
  ["steps out of order", "range", trace("9 4", "min(9, 4)=4; max(9, 4)=9; 9-4=5", "5"), [1, 1, 2 / 3, 1]],
  ["an empty block", "range", trace("", "9-4=5", "5"), [1, 0, 1 / 3, 1]],
  ["the answer first", "range", `<answer>5</answer>${plan}${raw("9 4")}9-4=5`, [3 / 4, 1, 1 / 3, 1]],
  ["the answer alone", "sum", "<answer>150</answer>", [1 / 4, 0, 0, 1]],
  ["a trace cut short", "sum", `${plan}${raw(all)}10 + 20 = 3`, [3 / 4, (2 + 2 / 4) / 3, 0, 0]],
  ["prose", "sum", "The total is 150.", [0, 0, 0, 0]],
  ["a printed field", "printed", trace("00123", "", "00123"), [1, 1, 1, 1]],
  ["an identifier without its zeros", "printed", trace("123", "", "123"), [1, 1 / 3, 1, 0]],
  ["steps for a printed field", "printed", trace("00123", "1+1=2", "00123"), [1, 2 / 3, 0, 1]],
  ["an absent field", "absent", `${plan}<answer>Absent</answer>`, [1, 1, 1, 1]],
  ["a guess at an absent field", "absent", trace("7", "", "7"), [1, 0, 1, 0]],
])("%s", (_, label, completion, parts) => {
  const { format, grounding, steps, answer, reward } = scoreCompletion(labels[label], completion);
  expect([format, grounding, steps, answer]).toEqual(parts.map((part) => expect.closeTo(part, 12)));
  expect(reward).toBeCloseTo(0.25 * format + grounding + 0.75 * steps + 2.5 * answer, 12);
});

test("an associative chain earns the full reward in any order", async () => {
  const orders = fc
    .array(amount, { minLength: 2, maxLength: 6 })
    .chain((values) => fc.tuple(fc.constant(values), fc.shuffledSubarray(values, { minLength: values.length })));
  const property = fc.property(orders, fc.constantFrom("sum", "product", "max"), ([evidence, shuffled], formula) => {
    const completion = renderTrace(labelled({ evidence: shuffled, formula }));
    expect(scoreCompletion(labelled({ evidence, formula }), completion).reward).toBe(4.5);
  });
  await fc.assert(property, seeded);
});

const data = process.env.DOCHOP_DATA;
test.skipIf(!data)("every label of the real receipts earns the full reward", async () => {
  const examples = await readExamples(join(data as string, "receipts/pairs.jsonl"));
  expect(examples).toHaveLength(451);
  expect(examples.filter((example) => scoreCompletion(example, renderTrace(example)).reward !== 4.5)).toEqual([]);
});
