/** Labels, files and generators that the tests of lib/derive share. */
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as fc from "fast-check";
import { onTestFinished } from "vitest";
import { type Label, traceOf } from "../../lib/derive/label.ts";
import type { Trace } from "../../lib/derive/trace.ts";

export const seeded = { seed: 1, numRuns: 200 };

/** Amounts as a page prints them, from -9,999.99 to 9,999.99. */
export const amount = fc
  .tuple(fc.integer({ min: -999_999, max: 999_999 }), fc.boolean())
  .map(([cents, useGrouping]) => (cents / 100).toLocaleString("en-US", { minimumFractionDigits: 2, useGrouping }));

export function labelled(label: Partial<Label>): Trace {
  return traceOf({ field: { key: "line_totals", description: "A field." }, evidence: [], steps: [], ...label });
}

/** A folder with these files, which is removed after the test. */
export async function folderWith(files: Record<string, string | Buffer> = {}): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), "dochop-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  for (const [name, content] of Object.entries(files)) await writeFile(join(folder, name), content);
  return folder;
}
