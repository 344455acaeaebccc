/** Labels, schemas and questions, as spreadsheets and editors save them. */
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stringify } from "csv-stringify/sync";
import { expect, test } from "vitest";
import writeExcelFile from "write-excel-file/node";
import { stringify as toYaml } from "yaml";
import { readExamples, readLabels } from "../../lib/derive/examples.ts";
import { holdsQuestions, readBenchmark } from "../../lib/eval/read.ts";
import { readSchema } from "../../lib/extract/schema.ts";
import { toJsonLines } from "../../lib/json-lines.ts";
import { folderWith } from "../derive/support.ts";

const workbook = (...sheets) => writeExcelFile(sheets.map((data, index) => ({ data, sheet: `s${index}` }))).toBuffer();
const saved = async (name, content) => join(await folderWith({ [name]: await content }), name);
const untidy = ([head, ...rows]) => [
  ["Labels, March; final"],
  [""],
  head.map((cell) => ` ${cell.toUpperCase()} `),
  ...rows.flatMap((row) => [row, row.map(() => "")]),
];

/** A table in each form. */
const sheetsOf = (rows) => [
  ["plain.csv", stringify(rows)],
  ["windows.CSV", stringify(untidy(rows), { bom: true, record_delimiter: "\r\n", quoted_match: "\n" })],
  ["semicolons.csv", `sep=;\n${stringify(untidy(rows), { delimiter: ";" })}`],
  ["tabs.tsv", stringify(rows, { delimiter: "\t" })],
  ["ตาราง.xlsx", workbook([["Read me"]], untidy(rows))],
];

const field = { key: "total", description: 'The sum, in "€"; net.' };
const labels = [
  { id: "1", image: "ใบเสร็จ/1.png", page: 2, field, evidence: ["1.234,50", "19,00"], formula: "sum" },
  { id: "2", image: "ใบเสร็จ/1.png", field, evidence: ["007", "a; b"], answer: "007" },
  { id: "3", image: "ใบเสร็จ/1.png", field, answer: null },
];
const labelRows = [
  ["id", "image", "page", "key", "description", "evidence", "formula", "answer", "notes"],
  ["1", "ใบเสร็จ\\1.png", "2", field.key, field.description, "1.234,50; 19,00", "sum", "", "check this"],
  ["2", "ใบเสร็จ/1.png", "", field.key, field.description, "007\na; b", "", "007", ""],
  ["3", "ใบเสร็จ/1.png", "", field.key, field.description, "", "", "absent", ""],
];

test.each([
  ...sheetsOf(labelRows),
  ["list.json", JSON.stringify(labels, null, 2)],
  ["lines.json", toJsonLines(labels)],
  ["list.yaml", toYaml(labels).replaceAll('"007"', "007")],
])("labels in %s", async (name, content) => {
  const folder = await folderWith({ [name]: await content, "clean.jsonl": toJsonLines(labels) });
  mkdirSync(join(folder, "ใบเสร็จ"));
  writeFileSync(join(folder, "ใบเสร็จ/1.png"), "");
  const read = async (file) => (await readExamples(join(folder, file))).map(({ source, ...example }) => example);
  expect(await read(name)).toEqual(await read("clean.jsonl"));
  expect(await holdsQuestions(join(folder, name))).toBe(false);
});

test.each(
  sheetsOf([
    ["key", "description", "type", "choices", "date order", "columns"],
    ["size", "Size", "Choice", "007; L", "", ""],
    ["day", "Day", "DATE", "", "DMY", ""],
    ["items", "Items", "list", "", "", "name; amount: number"],
  ]),
)("a schema in %s", async (name, content) => {
  expect(await readSchema(await saved(name, content))).toEqual(
    await readSchema([
      { key: "size", description: "Size", type: "choice", choices: ["007", "L"] },
      { key: "day", description: "Day", type: "date", dateOrder: "dmy" },
      {
        key: "items",
        description: "Items",
        type: "list",
        columns: [{ key: "name" }, { key: "amount", type: "number" }],
      },
    ]),
  );
});

test.each(
  sheetsOf([
    ["pdf", "question", "answer", "evidence pages"],
    ["a\\b.pdf", "Who?", "Me", "2, 3"],
  ]),
)("questions in %s", async (name, content) => {
  const file = await saved(name, content);
  expect(await holdsQuestions(file)).toBe(true);
  expect((await readBenchmark(file, { documents: "/d" })).questions).toMatchObject([
    { document: "/d/a/b.pdf", answers: ["Me"], pages: [2, 3] },
  ]);
});

test("in a schema, null is not the word, and old Macs' line ends are line ends", async () => {
  const [plain] = await readSchema(await saved("a.yaml", "- key: a\r  description: b\r  formula: null\r"));
  expect(plain).toEqual({ key: "a", description: "b", type: "text" });
  await expect(readSchema(await saved("a.json", '[{"key": "a", "description": null}]'))).rejects.toThrow("is missing");
});

const head = ["image", "key", "description", "evidence", "formula"];
const row = (evidence) => ["a.png", "k", "d", evidence, "first"];

test("a workbook's numbers lose their binary noise", async () => {
  expect((await readLabels(await saved("a.xlsx", workbook([head, row(0.1 + 0.2)]))))[0].answer).toBe("0.3");
});

test.each([
  ["a.csv", `${head}\na.png,k,d,1,234.50,first\n`, 'row 2: "first" stands under no heading'],
  ["a.csv", `${head},split,splti\n${row(1)},,x\n`, 'row 2: unknown key "splti" (the nearest is "split")'],
  ["a.csv", `${head},Key\n`, 'two columns are headed "key"'],
  ["a.csv", `${head}\n"a.png,k\n`, "Quote Not Closed"],
  ["a.csv", "file,name\n", "no row has the headings image, key, description"],
  ["a.csv", Buffer.from(`${head}\n${row("é")}`, "latin1"), "UTF-8"],
  ["a.csv", `${head}\n${row("4.00123E+15")}`, "Format the cell as text"],
  ["a.xlsx", "text", "cannot be read as XLSX"],
  ["a.xlsx", workbook([head, row(1)], [head, row(2)]), "several sheets"],
  ["a.xlsx", workbook([head, row({ value: new Date(0), format: "yyyy-mm-dd" })]), "Format the cell as text"],
  ["a.xlsx", workbook([head, row(4e15)]), "Format the cell as text"],
])("%s is refused with its cause, case %#", async (name, content, cause) => {
  await expect(readLabels(await saved(name, content))).rejects.toThrow(cause);
});
