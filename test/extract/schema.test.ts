/** The ways of saying which fields to extract. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { z } from "zod";
import { readSchema } from "../../lib/extract/schema.ts";
import { folderWith } from "../derive/support.ts";

const read = async (schema) => (await readSchema(schema)).map(({ constraint, ...field }) => field);
const fromFile = async (text) => read(join(await folderWith({ schema: text }), "schema"));

const list = [
  { key: "total", description: "The sum.", type: "number", formula: "sum" },
  { key: "day", description: "The date.", type: "date", dateOrder: "dmy" },
  { key: "code", description: "The code.", type: "choice", choices: ["007", "no"] },
  {
    key: "items",
    description: "The rows.",
    type: "list",
    columns: [
      { key: "name", type: "text" },
      { key: "paid", type: "boolean" },
    ],
  },
];

test("a list, YAML, JSON, zod and JSON Schema say the same", async () => {
  const zod = z.object({
    total: z.number().nullable().describe("The sum.").meta({ description: "The sum.", formula: "sum" }),
    day: z.iso.date().meta({ description: "The date.", dateOrder: "dmy" }),
    code: z.enum(["007", "no"]).optional().describe("The code."),
    items: z.array(z.object({ name: z.string(), paid: z.boolean() }).meta({ id: "Item" })).describe("The rows."),
  });
  const yaml = `\ufeff- {key: total, description: The sum., type: number, formula: sum}\r
- {key: day, description: The date., type: date, dateOrder: dmy}\r
- {key: code, description: The code., type: choice, choices: [007, no]}\r
- {key: items, description: The rows., type: list, columns: [{key: name}, {key: paid, type: boolean}]}\r\n`;
  expect(await read(list)).toEqual(list);
  expect(await read(zod)).toEqual(list);
  for (const text of [yaml, JSON.stringify(list, null, "\t"), JSON.stringify(z.toJSONSchema(zod))])
    expect(await fromFile(text)).toEqual(list);
});

test("a JSON Schema's other rules are kept", async () => {
  const [{ constraint }] = await readSchema({
    properties: { n: { type: "integer", minimum: 1, description: "A count." } },
  });
  expect([2, 0, 1.5].map((value) => constraint.safeParse(value).success)).toEqual([true, false, false]);
});

const [total] = list;
test.each([
  [[], "has no fields"],
  [[{ key: "a" }], "description: is missing"],
  [[{ ...total, tpye: "text" }], 'the nearest is "type"'],
  [[total, total], "is used twice"],
  [[{ ...total, formula: "summ" }], 'total: formula "summ": unknown name'],
  [[{ ...total, type: "choice" }], "type choice and choices go together"],
  [{ total: "The sum." }, "expected a list of fields"],
  [z.object({ a: z.object({}).describe("A.") }), "a must be a number"],
])("%j is refused", async (schema, cause) => {
  await expect(read(schema)).rejects.toThrow(cause);
});
