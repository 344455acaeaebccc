/** The fields to extract, from a list, a JSON Schema or a zod object. */
import { parse as parseYaml } from "yaml";
import { z } from "zod";
import { compileFormula } from "../derive/formula.ts";
import { fold, tidy } from "../derive/values.ts";
import { InputError, messageOf } from "../errors.ts";
import { decodeText, readBytes } from "../json-lines.ts";
import { limits } from "../limits.ts";
import { isSheet, listIn, readSheet } from "../sheet.ts";
import { parseAsText } from "../table.ts";
import { parse } from "../validate.ts";

const text = z.string().overwrite(tidy).min(1, "is empty");
const cellTypes = ["number", "text", "identifier", "date", "boolean", "choice"] as const;
const inAnyCase = <const Word extends string>(words: readonly [Word, ...Word[]]) =>
  z.preprocess((word: Word) => (typeof word === "string" ? fold(word) : word), z.enum(words));

const typed = {
  key: text,
  type: inAnyCase(cellTypes).default("text"),
  choices: z.array(text).min(1).optional(),
  /** For dates that are all digits. */
  dateOrder: inAnyCase(["dmy", "mdy", "ymd"]).optional(),
};
const column = z.strictObject({ ...typed, description: text.optional() });
export const fieldSchema = z.strictObject({
  ...typed,
  type: inAnyCase([...cellTypes, "list"]).default("text"),
  description: text,
  formula: text.max(500).optional(),
  columns: z.array(column).min(1).optional(),
  /** For numbers such as 1,234, in documents whose other numbers do not show it. */
  decimalMark: inAnyCase(["point", "comma"]).optional(),
});

export type Column = z.output<typeof column>;
/** `constraint` is what a JSON Schema or zod asks of the value beyond its type. */
export type Field = z.output<typeof fieldSchema> & { constraint?: z.ZodType };
export type FieldList = readonly z.input<typeof fieldSchema>[];
export type JsonSchema = z.core.JSONSchema.JSONSchema;

/** A path names a sheet, or a JSON or YAML file that holds a list or a JSON Schema. */
export type Schema = string | FieldList | JsonSchema | z.ZodObject;

export async function readSchema(schema: Schema): Promise<Field[]> {
  if (typeof schema !== "string") return fieldsOf(schema, "The schema");
  return fieldsOf(await parseSchema(await readBytes(schema, limits.settingsBytes), schema), schema);
}

/** A file's name tells its format. The result is never a path. */
export async function parseSchema(bytes: Uint8Array, where: string): Promise<FieldList | JsonSchema> {
  if (isSheet(where)) {
    const rows = await readSheet(bytes, where, ["key", "description"]);
    return rows.map(({ source, cells: { choices, columns, date_order, decimal_mark, ...cells } }) => {
      const { dateorder = date_order, decimalmark = decimal_mark, ...rest } = cells;
      const typedColumns =
        columns &&
        listIn(columns)
          .map((each) => each.split(":"))
          .map(([key, type]) => ({ key, type }));
      const row = {
        ...rest,
        choices: choices && listIn(choices),
        columns: typedColumns,
        dateOrder: dateorder,
        decimalMark: decimalmark,
      };
      return parse(fieldSchema, row, source);
    });
  }
  const content = decodeText(bytes, where);
  try {
    const asText = parseAsText(content);
    const parsed: unknown = Array.isArray(asText) ? asText.map(withoutNulls) : parseYaml(content);
    return typeof parsed === "object" && parsed !== null ? (parsed as JsonSchema) : {};
  } catch (error) {
    throw new InputError(`${where}: ${messageOf(error)}`, { cause: error });
  }
}

/** Exports from tables write null in an unused column. */
function withoutNulls(entry: unknown): unknown {
  return entry?.constructor === Object
    ? Object.fromEntries(Object.entries(entry).filter(([, value]) => value !== null))
    : entry;
}

function fieldsOf(schema: Exclude<Schema, string>, where: string): Field[] {
  const { list, constraints } = listOf(schema, where);
  if (Array.isArray(list) && list.length > limits.fields)
    throw new InputError(`${where}: it has ${list.length} fields, and the limit is ${limits.fields}`);
  const fields = parse(z.array(fieldSchema).min(1, "has no fields"), list, where);
  checkKeys(fields, where);
  for (const each of fields) checkField(each, `${where}: ${each.key}`);
  return fields.map((each, index) => ({ ...each, constraint: constraints[index] }));
}

function listOf(schema: Exclude<Schema, string>, where: string): { list: unknown; constraints: z.ZodType[] } {
  if (Array.isArray(schema)) return { list: schema, constraints: [] };
  const zod = schema instanceof z.ZodObject ? schema : undefined;
  try {
    const root = zod ? z.toJSONSchema(zod, { io: "input" }) : (schema as JsonSchema | null);
    if (!root?.properties) throw new Error("expected a list of fields, or a JSON Schema with properties");
    const { $schema, $defs, definitions } = root;
    const properties = Object.entries(root.properties) as [string, JsonSchema][];
    return {
      list: properties.map(([key, property]) => describe(key, property, root)),
      constraints: properties.map(
        ([key, each]) => zod?.shape[key] ?? z.fromJSONSchema({ ...each, $schema, $defs, definitions }),
      ),
    };
  } catch (error) {
    throw new InputError(`${where}: ${messageOf(error)}`, { cause: error });
  }
}

/** A property as an entry of a field list. */
function describe(key: string, property: JsonSchema, root: JsonSchema, isColumn = false): object {
  const { type, format, enum: choices, items, description, formula, dateOrder, decimalMark } = resolved(property, root);
  const common = { key, description, dateOrder, ...(isColumn ? {} : { formula, decimalMark }) };
  const kind = [type].flat().find((each) => each !== "null");
  if (kind === "number" || kind === "integer") return { ...common, type: "number" };
  if (kind === "boolean") return { ...common, type: kind };
  if (choices) return { ...common, type: "choice", choices: choices.filter((choice) => choice !== null) };
  if (kind === "string") return { ...common, type: format === "date" ? format : "text" };
  const columns = kind === "array" && !isColumn ? resolved(items as JsonSchema, root).properties : undefined;
  if (!columns) throw new Error(`${key} must be a number, a string, a boolean, or an array of objects that hold those`);
  return {
    ...common,
    type: "list",
    columns: Object.entries(columns).map(([name, each]) => describe(name, each as JsonSchema, root, true)),
  };
}

/** Looks through a reference and through "or null", which is how pydantic and zod write an optional value. */
function resolved(schema: JsonSchema | undefined, root: JsonSchema, depth = 0): JsonSchema {
  const { $ref, anyOf, ...own } = schema ?? {};
  const [, group = "", name = ""] = $ref?.split("/") ?? [];
  const options = anyOf?.filter(({ type }) => type !== "null") ?? [];
  const inner = $ref
    ? (root[group] as Record<string, JsonSchema> | undefined)?.[name]
    : options.length === 1
      ? options[0]
      : undefined;
  return inner && depth < 8 ? { ...resolved(inner, root, depth + 1), ...own } : own;
}

function checkKeys(fields: { key: string }[], where: string): void {
  const keys = new Set<string>();
  const repeated = fields.find(({ key }) => keys.size === keys.add(key).size);
  if (repeated) throw new InputError(`${where}: the key "${repeated.key}" is used twice`);
}

function checkField({ type, choices, columns, formula }: Omit<Field, "description">, where: string): void {
  if ((type === "choice") !== (choices !== undefined))
    throw new InputError(`${where}: type choice and choices go together`);
  if ((type === "list") !== (columns !== undefined))
    throw new InputError(`${where}: type list and columns go together`);
  if (formula && type === "list") throw new InputError(`${where}: a list takes no formula`);
  checkKeys(columns ?? [], where);
  for (const each of columns ?? []) checkField(each, `${where}.${each.key}`);
  try {
    // On stand-in evidence, so that a slip of the pen shows before any page is read.
    if (formula) compileFormula(formula, standInsFor(formula));
  } catch (error) {
    throw InputError.at(where, error);
  }
}

/** As many as it names, and at least three. They are near 1 and irregular, so that no product is long and no divisor 0. */
function standInsFor(formula: string): string[] {
  const named = [...formula.matchAll(/x(\d{1,3})\b/gi)].map(([, number]) => Number(number));
  return Array.from({ length: Math.max(3, ...named) }, (_, index) => (1 + Math.sqrt(index + 2) / 100).toFixed(4));
}
