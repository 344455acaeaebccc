/** Temporary folders, and edited copies of the tiny checkpoints. */
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { openCheckpoint } from "../../lib/models/checkpoint.ts";
import type { Processor } from "../../lib/models/processor.ts";

export function fixture(name: string): string {
  return fileURLToPath(new URL(`../fixtures/models/${name}`, import.meta.url));
}

export function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "dochop-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** `edits` holds, for each JSON file, new values by dotted path. */
export function copyOf(name: string, edits: Record<string, Record<string, unknown>> = {}): string {
  const folder = temporaryFolder();
  cpSync(fixture(name), folder, { recursive: true, filter: (path) => !path.endsWith("recorded") });
  for (const [file, changes] of Object.entries(edits)) {
    const json = JSON.parse(readFileSync(join(folder, file), "utf8"));
    for (const [path, value] of Object.entries(changes)) {
      const keys = path.split(".");
      const parent = keys.slice(0, -1).reduce((object, key) => object[key], json);
      Object.assign(parent, { [String(keys.at(-1))]: value });
    }
    writeFileSync(join(folder, file), JSON.stringify(json));
  }
  return folder;
}

export async function processorOf(folder: string): Promise<Processor> {
  return (await openCheckpoint(folder)).loadProcessor();
}
