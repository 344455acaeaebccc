/** Reads records from a JSON Lines file, and reports its bad lines together. */
import { createReadStream } from "node:fs";
import { InputError, messageOf } from "./errors.ts";
import { limits, readAtMost } from "./limits.ts";

/** A record with its origin, such as `file:line`. Taking its value may throw an InputError. */
export interface Sourced {
  source: string;
  value(): unknown;
}

/** It refuses a record by throwing an InputError that starts with `source`. */
type Read<T> = (value: unknown, source: string) => T | Promise<T>;

const problemsShown = 8;

export async function readJsonLines<T>(file: string, read: Read<T>): Promise<T[]> {
  const results: T[] = [];
  await readAll(file, jsonLinesOf(file), Number.POSITIVE_INFINITY, async (value, source) =>
    results.push(await read(value, source)),
  );
  return results;
}

/** Passes up to `limit` records to `read`, in order. */
export async function readAll(
  name: string,
  records: AsyncIterable<Sourced>,
  limit: number,
  read: Read<unknown>,
): Promise<void> {
  const problems: string[] = [];
  let [count, hidden] = [0, 0];
  for await (const { source, value } of records) {
    try {
      await read(value(), source);
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      if (problems.length < problemsShown) problems.push(error.message);
      else hidden++;
    }
    if (++count === limit) break;
  }
  if (problems.length > 0)
    throw new InputError([...problems, ...(hidden > 0 ? [`and ${hidden} more`] : [])].join("\n"));
  if (count === 0) throw new InputError(`${name}: the file is empty`);
}

export async function* jsonLinesOf(file: string): AsyncGenerator<Sourced> {
  let number = 0;
  for await (const line of linesOf(file)) {
    const source = `${file}:${++number}`;
    if (line.trim() !== "") yield { source, value: () => parseLine(line, source) };
  }
}

/** Node's readline would also break at U+2028, which JSON allows within a string. */
async function* linesOf(file: string): AsyncGenerator<string> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  let [line, held] = ["", ""];
  try {
    for await (const chunk of createReadStream(file)) {
      const text = held + decoder.decode(chunk, { stream: true });
      held = text.endsWith("\r") ? "\r" : "";
      const [rest, ...later] = text.slice(0, text.length - held.length).split(/\r\n?|\n/);
      const lines = [line + rest, ...later];
      line = lines.pop() ?? "";
      yield* lines;
    }
    yield line + decoder.decode();
  } catch (error) {
    throw unreadable(file, error);
  }
}

export function toJsonLines(records: readonly unknown[]): string {
  return records.map((record) => `${JSON.stringify(record)}\n`).join("");
}

export function readBytes(file: string, most: number): Promise<Buffer> {
  return readAtMost(file, most).catch((error) => {
    throw new InputError(`${file}: cannot be read (${messageOf(error)})`, { cause: error });
  });
}

export async function readText(file: string, most = limits.tableBytes): Promise<string> {
  return decodeText(await readBytes(file, most), file);
}

export function decodeText(bytes: Uint8Array, name: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes).replace(/\r\n?/g, "\n");
  } catch (error) {
    throw unreadable(name, error);
  }
}

function unreadable(file: string, cause: unknown): InputError {
  return new InputError(`${file}: cannot be read as UTF-8 text (${messageOf(cause)})`, { cause });
}

function parseLine(line: string, source: string): unknown {
  try {
    return JSON.parse(line.trim());
  } catch (error) {
    throw new InputError(`${source}: expected one whole JSON object on the line (${messageOf(error)})`);
  }
}
