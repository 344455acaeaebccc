/** Files that version 1 of each format wrote. They are never made again: every later release must open them as they are. */
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { readExamples } from "../../lib/derive/examples.ts";
import { readBenchmark } from "../../lib/eval/read.ts";
import { report, train } from "../../lib/index.ts";
import { copyOf, fixture, temporaryFolder } from "../models/helpers.ts";

const stored = (name) => fixture(`../stored/version-1/${name}`);

test("reviewed labels, and questions", async () => {
  expect((await readExamples(stored("labels/pairs.jsonl"))).map(({ answer }) => answer)).toEqual([
    "3.50",
    "yes",
    "absent",
  ]);
  expect((await readBenchmark(stored("questions.jsonl"), { split: "train" })).questions).toMatchObject([
    { answers: ["20"], pages: [9, 8] },
  ]);
});

test("a run with an evaluation, and not one from a later release", async () => {
  const run = temporaryFolder();
  cpSync(fixture("../runs/version-1"), run, { recursive: true });
  cpSync(stored("evaluation.json"), join(run, "evaluation.json"));
  const out = join(run, "report.html");
  await report(run, { out });
  expect(readFileSync(out, "utf8")).toMatch(/Loss.*3 of 3, the most confident.*data:image/s);
  writeFileSync(
    join(run, "evaluation.json"),
    readFileSync(stored("evaluation.json"), "utf8").replace('"version":1', '"version":2'),
  );
  await expect(report(run, { out })).rejects.toThrow("newer dochop");
});

test("curated pairs", async () => {
  const model = copyOf("llama", { "config.json": { max_position_embeddings: 8192 } });
  expect(
    (await train({ stage: "dpo", model, data: stored("dpo.jsonl"), steps: 1, out: temporaryFolder() })).steps,
  ).toBe(1);
});
