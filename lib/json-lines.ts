/** Reads a JSON Lines file, and reports its bad lines together. */
import { readFile } from "node:fs/promises";
import { InputError, messageOf } from "./errors.ts";

const problemsShown = 8;

/**
 * Passes each line's value to `read`, in order, with its origin as `file:line`.
 * `read` refuses a line by throwing an InputError that starts with that origin.
 */
export async function readJsonLines<T>(
  file: string,
  read: (value: unknown, source: string) => T | Promise<T>,
): Promise<T[]> {
  const records: T[] = [];
  const problems: string[] = [];
  for (const [index, line] of (await readText(file)).split(/\r\n?|\n/).entries()) {
    if (line.trim() === "") continue;
    const source = `${file}:${index + 1}`;
    try {
      records.push(await read(parseLine(line, source), source));
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      problems.push(error.message);
    }
  }
  if (problems.length > 0) throw new InputError(summarise(problems));
  if (records.length === 0) throw new InputError(`${file}: the file is empty`);
  return records;
}

export function toJsonLines(records: readonly unknown[]): string {
  return records.map((record) => `${JSON.stringify(record)}\n`).join("");
}

export async function readText(file: string): Promise<string> {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(await readFile(file));
  } catch (error) {
    throw new InputError(`${file}: cannot be read as UTF-8 text (${messageOf(error)})`, { cause: error });
  }
}

function parseLine(line: string, source: string): unknown {
  try {
    return JSON.parse(line.trim());
  } catch (error) {
    throw new InputError(`${source}: expected one whole JSON object on the line (${messageOf(error)})`);
  }
}

function summarise(problems: string[]): string {
  const hidden = problems.length - problemsShown;
  return [...problems.slice(0, problemsShown), ...(hidden > 0 ? [`and ${hidden} more`] : [])].join("\n");
}
