/** From labelled pages to a sheet of results, with a tiny model that learns its three traces by heart. */
import { spawnSync } from "node:child_process";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import readExcelFile from "read-excel-file/node";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { evaluate, extract } from "../../lib/index.ts";
import { toJsonLines } from "../../lib/json-lines.ts";
import { folderWith } from "../derive/support.ts";
import { pdfOf } from "../documents/support.ts";
import { fixture } from "../models/helpers.ts";
import { adapter, box, data, model, printed, schema } from "./by-heart.ts";

const documents = () => folderWith({ "1.pdf": pdfOf(box), "2.pdf": "not one", "3.pdf": pdfOf(box, [], box) });

test("pages are joined, a blank one is passed over, and a bad file loses nothing else", async () => {
  const [one, bad, three] = await extract({ files: await documents(), schema, model });
  expect(one.fields).toMatchObject({
    a: { value: -5, verified: false, evidenceBoxes: [null, null] },
    b: { value: [{ name: "=x", n: 3 }] },
    c: { value: "007" },
  });
  expect(bad).toEqual({ file: expect.stringMatching(/2.pdf$/), error: expect.stringContaining("unsupported") });
  expect(three.fields.a).toMatchObject({ value: -10, evidencePages: [1, 1, 3, 3] });
});

test("zod's rules and transforms apply", async () => {
  const zod = z.object({ a: z.number().min(0).describe("Sum"), c: z.string().transform(Number).describe("Code") });
  const [{ fields }] = await extract({ files: join(await documents(), "1.pdf"), schema: zod, model, samples: 3 });
  expect(fields).toMatchObject({
    a: { value: null, reason: expect.stringContaining("breaks the schema") },
    c: { value: 7 },
  });
});

test("sheets keep numbers as numbers and text as text", async () => {
  const folder = await folderWith({ "=1.pdf": pdfOf(box) });
  writeFileSync(join(folder, "schema.json"), JSON.stringify(schema));
  const flags = ["extract", "=1.pdf", "--schema", "schema.json", "--adapter", adapter, "--dtype", "fp32", "--out"];
  const dochop = (...args) =>
    spawnSync(process.execPath, [join(process.cwd(), "dist/cli/main.js"), ...flags, ...args], {
      cwd: folder,
      encoding: "utf8",
    });
  expect(JSON.parse(dochop("out.csv", "--json").stdout).fields.a.value).toBe(-5);
  expect(readFileSync(join(folder, "out.csv"), "utf8")).toMatch(
    /^\ufefffile,a,b,c,a confidence.*\n'=1.pdf,-5,".*",007,/,
  );

  expect(dochop("out.xlsx").status).toBe(0);
  const [overview, rows] = await readExcelFile(join(folder, "out.xlsx"));
  expect(overview.data[1].slice(0, 4)).toEqual(["=1.pdf", -5, "1 rows", "007"]);
  expect(rows.data).toEqual([
    ["file", "page", "name", "n"],
    ["=1.pdf", 1, "=x", 3],
  ]);
});

test("a second run reads only what is new, and never overwrites an edited result", async () => {
  const files = await documents();
  const out = join(files, "out.jsonl");
  const run = async () => {
    const details = [];
    const results = await extract({ files, schema, model, out, onProgress: ({ detail }) => details.push(detail) });
    expect(readFileSync(out, "utf8")).toBe(toJsonLines(results));
    return details.at(-1);
  };
  expect(await run()).toBe("3 pages read");
  appendFileSync(`${out}.progress`, '\n["cut sh');
  writeFileSync(join(files, "2.pdf"), pdfOf([[30, 30, 500, 700]]));
  expect([await run(), await run()]).toEqual(["1 pages read", "0 pages read"]);

  writeFileSync(out, "mine");
  await expect(run()).rejects.toThrow("is not as dochop left it");
  expect(readFileSync(out, "utf8")).toBe("mine");
});

test("an untrained model gives nulls, and the way to train one", async () => {
  const notes = [];
  const options = {
    schema,
    model: fixture("smolvlm"),
    maxPixels: 1024,
    maxTokens: 20,
    onProgress: ({ note }) => notes.push(note),
  };
  const [{ fields }] = await extract({ files: join(await documents(), "1.pdf"), ...options });
  expect(Object.values(fields).map(({ value }) => value)).toEqual([null, null, null]);
  expect(notes).toContainEqual(expect.stringContaining("dochop train"));
});

test("eval agrees, and resumes from its progress file", async () => {
  const options = { data, adapter, dtype: "fp32", progress: join(await folderWith(), "eval.progress") };
  const first = await evaluate(options);
  expect(first).toMatchObject({ accuracy: 1, count: 3, byKind: { add: { count: 1 }, printed: { count: 2 } } });
  const done = [];
  expect(
    await evaluate({ ...options, onProgress: (each) => each.task === "evaluating" && done.push(each.done) }),
  ).toEqual(first);
  expect(done).toEqual([3]);
});

describe("evidence is looked for on the page", () => {
  const fieldsOf = async (pages, options) =>
    (await extract({ files: await folderWith({ "1.pdf": pdfOf(...pages) }), schema, model, ...options }))[0].fields;

  test("what is there gets its box, and what is not gives no value", async () => {
    const { a, c } = await fieldsOf([printed("4", "-9", "007")]);
    expect(a).toMatchObject({ value: -5, verified: true });
    expect(a.evidenceBoxes.map(([left, , , bottom]) => [left, bottom])).toEqual([
      [530, 102],
      [530, 122],
    ]);
    expect(c.value).toBe("007");
    expect((await fieldsOf([printed("4", "-8")])).a).toMatchObject({ value: null, reason: '"-9" is not on page 1' });
  });

  test("in a long document, a printed field is asked of the best pages, and a sum of all", async () => {
    const pages = Array.from({ length: 21 }, (_, place) =>
      printed("4", "-9", "007", place === 12 ? "Code Sum" : "other"),
    );
    const { a, c } = await fieldsOf(pages, { schema: [schema[0], schema[2]] });
    expect(c).toMatchObject({ value: "007", evidencePages: [12, 13, 14] });
    expect(a.value).toBe(-5 * 21);
    expect(a.evidencePages).toEqual(pages.flatMap((_, place) => [place + 1, place + 1]));
  });
});
