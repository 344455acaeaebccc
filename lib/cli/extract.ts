/** `dochop extract`: checked fields from documents. */
import type { z } from "zod";
import { renderOperation } from "../derive/trace.ts";
import type { Extraction } from "../extract/extract.ts";
import type { FieldResult } from "../extract/field.ts";
import { extractSettings } from "../extract/settings.ts";
import { commandFor } from "./flags.ts";
import { printable, runInTerminal, table } from "./terminal.ts";

type Flags = z.input<typeof extractSettings> & { schema: string; json?: boolean };

export const extractCommand = commandFor(
  "extract",
  "extract checked fields from PDFs, images and folders",
  extractSettings,
)
  .argument("<files...>")
  .requiredOption("--schema <file>", "the fields, as a list or a JSON Schema, in JSON, YAML, CSV or XLSX")
  .action(async (files: string[], { json, ...options }: Flags) => {
    const { extract } = await import("../extract/extract.ts");
    const results = await runInTerminal((reporting, print) => {
      const onResult = (result: Extraction) => {
        if (result.error) reporting.onProgress?.({ note: printable(`${result.file}: ${result.error}`) });
        if (json) print(JSON.stringify(result));
        else if (result.fields && !options.out) print(describe(result.file, result.fields));
      };
      return extract({ ...options, ...reporting, files, onResult });
    });
    const failed = results.filter(({ error }) => error).length;
    if (options.out) console.error(`The results for ${results.length} document(s) are in ${options.out}.`);
    if (failed > 0) console.error(`dochop: ${failed} of ${results.length} files could not be read.`);
    process.exitCode = Number(failed > 0);
  });

function describe(file: string, fields: Record<string, FieldResult>): string {
  const rows = Object.entries(fields).map(([key, { value, reason, confidence, evidence, evidencePages, steps }]) => {
    if (value === null) return [key, "-", "", reason ?? ""];
    const pages = `page ${[...new Set(evidencePages)].join(", ")}`;
    const last = steps.at(-1);
    const working = `${pages}: ${evidence.join("; ")}${last ? ` … ${renderOperation(last)}` : ""}${reason ? ` (${reason})` : ""}`;
    return [key, Array.isArray(value) ? `${value.length} rows` : String(value), confidence.toFixed(2), working];
  });
  const all = [["field", "value", "confidence", "as read by the model"], ...rows];
  const indented = all.map((row) => ["", ...row.map(printable)]);
  return `${printable(file)}\n${table(indented, () => false)}\n`;
}
