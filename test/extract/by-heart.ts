/** A tiny model that learns three traces by heart, before the tests of the file that imports it. */
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll } from "vitest";
import { loadModel, train } from "../../lib/index.ts";
import { toJsonLines } from "../../lib/json-lines.ts";
import { pdfOf, text } from "../documents/support.ts";
import { fixture } from "../models/helpers.ts";

export const schema = [
  { key: "a", description: "Sum", type: "number" },
  { key: "b", description: "Rows", type: "list", columns: [{ key: "name" }, { key: "n", type: "number" }] },
  { key: "c", description: "Code", type: "identifier" },
];
const labels = [
  { evidence: ["4", "-9"], formula: "sum" },
  { evidence: ["=x | 3"], formula: "last" },
  { evidence: ["007"], formula: "last" },
];
export const box = [[20, 20, 500, 700]];
const root = mkdtempSync(join(tmpdir(), "dochop-"));
export const [data, adapter] = [join(root, "pairs.jsonl"), join(root, "run")];
export let model;

beforeAll(async () => {
  writeFileSync(join(root, "labelled.pdf"), pdfOf([], box));
  const examples = schema.map(({ key, description }, i) => ({
    id: key,
    image: "labelled.pdf",
    page: 2,
    field: { key, description },
    plan: "x",
    ...labels[i],
  }));
  writeFileSync(data, toJsonLines(examples));
  await train({
    stage: "sft",
    data,
    model: fixture("smolvlm"),
    dtype: "fp32",
    maxPixels: 1024,
    steps: 250,
    learningRate: 0.01,
    out: adapter,
  });
  model = await loadModel({ adapter, dtype: "fp32" });
}, 120_000);
afterAll(async () => {
  await model?.[Symbol.asyncDispose]();
  rmSync(root, { recursive: true });
});

/** The model says 4, -9 and 007 of any page like the one that it learned. */
export const printed = (...words) => [...box, ...words.map((word, line) => text(word, 530, 100 + 20 * line))];
