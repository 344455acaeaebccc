/** Finished pieces of a long job, kept in a file as they come, so that the job can resume. */
import { createHash } from "node:crypto";
import { createReadStream, existsSync } from "node:fs";
import { access, appendFile, constants, mkdir, readFile, stat } from "node:fs/promises";
import { dirname } from "node:path";
import { InputError } from "./errors.ts";
import { writeWhole } from "./write-whole.ts";

const heading = JSON.stringify({ dochop: "progress", version: 1 });

export function digest(...parts: (string | Uint8Array)[]): string {
  const hash = createHash("sha256");
  for (const part of parts) hash.update(`${part.length}:`).update(part);
  return hash.digest("hex");
}

/** The digest of a file's bytes, which need not fit in memory. */
export async function digestOfFile(file: string): Promise<string> {
  const hash = createHash("sha256").update(`${(await stat(file)).size}:`);
  for await (const chunk of createReadStream(file)) hash.update(chunk);
  return hash.digest("hex");
}

/** A file is replaced only if the journal has its digest, and so shows that it is still as dochop wrote it. */
export async function requireReplaceable(file: string, journal: Journal<unknown>): Promise<void> {
  if (!existsSync(file) || journal.get(await digestOfFile(file))) return;
  throw new InputError(`${file} exists, and is not as dochop left it. Move it, or choose another name.`);
}

/** A line an entry. A key must cover all that its value depends on: entries of other jobs then simply go unused. */
export class Journal<Value> {
  #begun: Promise<void> | undefined;

  private constructor(
    readonly file: string | undefined,
    private readonly entries: Map<string, Value>,
  ) {}

  /** Without a file, nothing is kept. It is made with the first entry, but one that could not be is refused now. */
  static async open<Value>(file?: string): Promise<Journal<Value>> {
    if (file === undefined) return new Journal(file, new Map());
    await mkdir(dirname(file), { recursive: true });
    await access(existsSync(file) ? file : dirname(file), constants.W_OK);
    if (!existsSync(file)) return new Journal(file, new Map());
    const [first, ...lines] = (await readFile(file, "utf8")).split("\n");
    if (first !== heading) throw new InputError(`${file} is not a progress file of this version of dochop.`);
    return new Journal(file, new Map(lines.flatMap((line) => readEntry<Value>(line))));
  }

  get(key: string): Value | undefined {
    return this.entries.get(key);
  }

  /** An entry starts with its line break, so that it never joins one that was cut short. */
  async set(key: string, value: Value): Promise<void> {
    this.entries.set(key, value);
    if (!this.file) return;
    const { file } = this;
    this.#begun ??= existsSync(file) ? Promise.resolve() : writeWhole(file, heading);
    await this.#begun;
    await appendFile(file, `\n${JSON.stringify([key, value])}`);
  }
}

function readEntry<Value>(line: string): [string, Value][] {
  try {
    return [JSON.parse(line)];
  } catch {
    return []; // Its process was killed while writing it, so it is computed again.
  }
}
