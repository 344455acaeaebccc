/** Checks a value against a zod schema, and words the failure for someone who typed that value. */
import { closest } from "fastest-levenshtein";
import { z } from "zod";
import { type DochopError, InputError, messageOf } from "./errors.ts";

type ErrorKind = new (message: string) => DochopError;

/** Sheets and YAML give it as text. */
export const pageNumber = z.preprocess(
  (page) => (typeof page === "string" ? Number(page.normalize("NFKC")) : page),
  z.int("expected a page's number").positive(),
);

/** `where` names the value's origin, such as a file and line, and starts the error's message. */
export function parse<T>(schema: z.ZodType<T>, value: unknown, where: string, Failure: ErrorKind = InputError): T {
  const result = schema.safeParse(value, { error: explain });
  if (result.success) return result.data;
  const problems = result.error.issues.map(({ path, message }) =>
    path.length > 0 ? `${z.core.toDotPath(path)}: ${message}` : message,
  );
  throw new Failure(`${where}: ${problems.join("; ")}`);
}

/** The same, for JSON's text. */
export function parseJson<T>(schema: z.ZodType<T>, text: string, where: string, Failure: ErrorKind = InputError): T {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new Failure(`${where} is not JSON: ${messageOf(error)}`);
  }
  return parse(schema, value, where, Failure);
}

function explain(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "unrecognized_keys" && issue.inst instanceof z.ZodObject) {
    const known = Object.keys(issue.inst.shape);
    return issue.keys.map((key) => `unknown key "${key}" (the nearest is "${closest(key, known)}")`).join(", ");
  }
  if (issue.code === "invalid_type" && issue.input === undefined) return "is missing";
  return undefined;
}
