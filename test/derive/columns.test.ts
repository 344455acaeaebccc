/** Picks, the columns that labels give away, and the fields that are derived from them. */
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { findFault } from "../../lib/derive/check.ts";
import { LabelledColumns } from "../../lib/derive/columns/derived.ts";
import { applyPick } from "../../lib/derive/columns/pick.ts";
import { labelOn } from "../../lib/derive/columns/workings.ts";
import { corrupted } from "../../lib/derive/corrupt.ts";
import { readExamples } from "../../lib/derive/examples.ts";
import { traceOf } from "../../lib/derive/label.ts";
import { scoreCompletion } from "../../lib/derive/rewards.ts";
import { Random } from "../../lib/derive/synth/random.ts";
import { inventTill } from "../../lib/derive/synth/till/invent.ts";
import { inventVaried } from "../../lib/derive/synth/varied.ts";
import { calculator } from "../../lib/derive/task.ts";
import { renderTrace } from "../../lib/derive/trace.ts";
import { readJsonLines } from "../../lib/json-lines.ts";
import { seeded } from "./support.ts";

const values = ["9.00", "2.50", "10.00", "2.50", "4.00"];

test.each([
  ["all", values],
  ["first 2", ["9.00", "2.50"]],
  ["last 9", values],
  ["largest 3", ["9.00", "10.00", "4.00"]],
  ["smallest 1", ["2.50"]],
  ["above 4", ["9.00", "10.00"]],
  ["below 4.00", ["2.50", "2.50"]],
  ["first 2 and last 1", ["9.00", "2.50", "4.00"]],
  ["first 1.5", undefined],
  ["constructor 2", undefined],
])("%s picks %j", (pick, picked) => expect(applyPick({ values, pick })).toEqual(picked));

test("a label whose pick does not give its evidence is refused", () => {
  const label = { field: { key: "k", description: "d" }, evidence: ["9.00", "2.50"], steps: [], formula: "sum" };
  expect(() => traceOf({ ...label, column: { values, pick: "largest 2" } })).toThrow("gives [9.00; 10.00]");
});

test("a till prints its column in order, and the calculator writes its labels' picks and results", async () => {
  const property = (seed, heldOut) => {
    const { till, labels } = inventTill(new Random(String(seed)), heldOut);
    const printed = till.lines.flatMap(({ cells }) => cells.map(({ text }) => text.replace(/^(RM ?|\$)/, "")));
    const column = labels[0].column.values;
    expect(labels.at(-1).evidence).toContain(labelOn({ values: column, pick: "all" }, "sum").answer);
    for (const label of labels) {
      let place = -1;
      for (const value of label.column?.values ?? label.evidence) {
        place = printed.indexOf(value, place + 1);
        expect(place).not.toBe(-1);
      }
      const trace = renderTrace(label);
      for (const { index } of trace.matchAll(/ =/g)) {
        const appended = calculator.append(trace.slice(0, index + 2));
        expect([appended.length > 0, trace.startsWith(appended, index + 2)]).toEqual([true, true]);
      }
      expect(scoreCompletion(label, trace).reward).toBe(4.5);
    }
  };
  await fc.assert(fc.property(fc.nat(), fc.boolean(), property), seeded);
});

describe("columns in labels", () => {
  const example = (page, key, column, pick, working) => {
    const { evidence, steps, answer } = labelOn({ values: column, pick }, working);
    return { images: [page], field: { key, description: `The ${key}.` }, plan: key, evidence, steps, answer };
  };
  const other = ["1.00", "7.00", "3.00", "8.00"];
  const labels = [
    example("a", "range", values, "all", "range"),
    example("a", "top", values, "largest 3", "sum"),
    example("b", "range", other, "all", "range"),
    example("c", "top", ["5.00", "6.00", "1.00", "7.00"], "largest 3", "sum"),
  ];

  test("give each field its pick, and set aside a page whose column is not known", () => {
    const { known, unknown } = new LabelledColumns(labels).labelled();
    expect(known.map(({ column }) => column)).toEqual([
      { values, pick: "all" },
      { values, pick: "largest 3" },
      { values: other, pick: "all" },
    ]);
    expect(unknown).toEqual([labels[3]]);
  });

  test("let a field be asked of another page, but never of a column that it has not been seen with", () => {
    const unrelated = example("d", "mean weight", ["2.00", "4.00", "6.00", "8.00"], "all", "mean");
    expect(new LabelledColumns([...labels, unrelated]).derive(9, new Random(""))).toMatchObject([
      { images: ["b"], field: { key: "top" }, evidence: ["7.00", "3.00", "8.00"], answer: "18.00" },
    ]);
  });

  test("give no pick where two would do", () => {
    const falling = ["9.00", "8.00", "7.00", "1.00"];
    const both = [example("a", "range", falling, "all", "range"), example("a", "top", falling, "first 3", "sum")];
    expect(new LabelledColumns(both).labelled().known[1].column).toBeUndefined();
  });

  test.skipIf(!process.env.DOCHOP_DATA)("are the real receipts' line amounts", async () => {
    const folder = join(process.env.DOCHOP_DATA, "receipts");
    const amounts = new Map(
      await readJsonLines(join(folder, "documents.jsonl"), (each) => [join(folder, each.image), each.line_amounts]),
    );
    const columns = new LabelledColumns(await readExamples(join(folder, "pairs.jsonl"), { split: "train" }));
    expect(columns.count).toBe(40);
    for (const { images, column } of [...columns.labelled().known, ...columns.derive(9, new Random(""))])
      expect(column.values).toEqual(amounts.get(images[0]));
  });
});

test("a corrupted trace differs from its label, and its working still follows", async () => {
  const property = (seed) => {
    const random = new Random(String(seed));
    for (const label of inventVaried(random, false).labels) {
      const trace = { ...label, answer: label.answer ?? "absent" };
      const wrong = corrupted(trace, random);
      expect(wrong.evidence).not.toEqual(trace.evidence);
      if (label.kind === "sum") expect(findFault(wrong, label.field.description)).toBeUndefined();
    }
  };
  await fc.assert(fc.property(fc.nat(), property), seeded);
});
