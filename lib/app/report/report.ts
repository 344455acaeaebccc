/** `report`: runs side by side, as one HTML file that loads nothing and runs no script. */
import { existsSync } from "node:fs";
import { mkdir, readFile } from "node:fs/promises";
import { dirname, resolve } from "node:path";
import type { z } from "zod";
import { InputError } from "../../errors.ts";
import type { Reporting } from "../../progress.ts";
import { parse } from "../../validate.ts";
import { writeWhole } from "../../write-whole.ts";
import { readRun } from "./runs.ts";
import { reportSettings } from "./settings.ts";

export type ReportOptions = z.input<typeof reportSettings> & Reporting;

const opening = '<!doctype html><meta name="generator" content="dochop">';

export async function report(
  folders: string | readonly string[],
  { signal, onProgress, ...options }: ReportOptions = {},
): Promise<{ out: string }> {
  const { out, ...settings } = parse(reportSettings, options, "report");
  if (folders.length === 0) throw new InputError("report: name at least one run's folder.");
  if (existsSync(out) && !(await readFile(out, "utf8")).startsWith(opening))
    throw new InputError(`${out} exists, and is no report. Move it, or choose another name.`);
  const runs = await Promise.all([folders].flat().map(readRun));
  // The charting library takes a while to load.
  const { documentOf } = await import("./document.ts");
  const content = await documentOf(runs, { ...settings, signal, onProgress });
  await mkdir(dirname(out), { recursive: true });
  await writeWhole(out, opening + content);
  return { out: resolve(out) };
}
