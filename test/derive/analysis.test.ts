/** What `eval` makes of predictions. */
import { expect, test } from "vitest";
import { analyse, classifyMiss } from "../../lib/derive/analysis.ts";
import { readReplies } from "../../lib/derive/reading.ts";
import { labelled } from "./support.ts";

const label = labelled({ evidence: ["10.00", "5.50", "2.00"], formula: "sum" });
const judged = (text, changes = {}) => ({
  example: { ...label, images: ["a.png"], ...changes },
  reading: readReplies([{ text, finish: "stop", logprobs: [] }], ""),
  correct: false,
});
const trace = (evidence, steps, answer) =>
  `<raw>\n${evidence.join("\n")}\n</raw>\n${steps}\n<answer>${answer}</answer>`;

test.each([
  ["format", "17.50"],
  ["misread", trace(["10.00", "5.60", "2.00"], "", "2.00")],
  ["wrong evidence", trace(["10.00", "5.50"], "10.00 + 5.50 = 15.50", "15.50")],
  ["wrong evidence", "<answer>absent</answer>"],
  ["arithmetic", trace(label.evidence, "10.00 + 5.50 = 16.50", "16.50")],
  ["skipped step", trace(label.evidence, "10.00 + 5.50 = 15.50", "15.50")],
])("%s: %j", (miss, text) => {
  expect(classifyMiss(judged(text))).toBe(miss);
});

test("an interval is as wide as its documents make it, however many fields each has", () => {
  const width = (documents, fields) => {
    const all = Array.from({ length: documents * fields }, (_, i) => ({
      ...judged("", { images: [`${i % documents}.png`] }),
      correct: i % documents < documents / 2,
    }));
    const { accuracy, interval } = analyse(all);
    expect(accuracy).toBe(0.5);
    return interval[1] - interval[0];
  };
  expect(width(100, 1)).toBeCloseTo(2 * 1.96 * Math.sqrt(0.25 / 100), 1);
  expect(width(100, 5)).toBe(width(100, 1));
  expect(width(400, 1)).toBeLessThan(0.6 * width(100, 1));
});

test("groups, evidence and misses are counted", () => {
  const short = judged(trace(["10.00", "7.00"], "", "7.00"), { synthetic: true, kind: "sum" });
  const right = { ...judged(trace(label.evidence, "", "2.00")), correct: true };
  expect(analyse([short, right])).toMatchObject({
    byKind: { add: { accuracy: 1 }, sum: { accuracy: 0 } },
    byLength: { "2 steps": { count: 2 } },
    bySource: { real: { count: 1 }, synthetic: { count: 1 } },
    evidence: { precision: 4 / 5, recall: 4 / 6 },
    misses: { "wrong evidence": 1 },
  });
});
