/** The parts of requests and results that several routes have. The compiler holds the results to the library's types. */
import { z } from "zod";
import { operatorNames } from "../../derive/operators.ts";
import { parseSchema } from "../../extract/schema.ts";
import { limits } from "../../limits.ts";

export const file = z.file("expected an uploaded file").describe("A PDF or an image");
export const password = z.string().optional().describe("For a PDF that needs one");
/** A form's values are all text. */
export const wholeNumber = z.coerce.number().int().positive();
export const schemaPart = z
  .union(
    [z.string().max(limits.settingsBytes), z.file().max(limits.settingsBytes)],
    "expected the fields, as text or a file",
  )
  .describe("The fields: a list or a JSON Schema, in JSON or YAML, or a CSV or XLSX file");

export const box = z.tuple([z.number(), z.number(), z.number(), z.number()]).describe("Left, top, right and bottom");
export const step = z.strictObject({ op: z.enum(operatorNames), args: z.array(z.string()), result: z.string() });
const cell = z.union([z.number(), z.string(), z.boolean()]);
export const value = z.union([cell, z.array(z.record(z.string(), cell.nullable()))]).nullable();

export async function bytesOf(upload: File): Promise<Uint8Array> {
  return new Uint8Array(await upload.arrayBuffer());
}

export async function schemaOf(part: string | File) {
  return typeof part === "string"
    ? parseSchema(Buffer.from(part), "The schema")
    : parseSchema(await bytesOf(part), part.name);
}
