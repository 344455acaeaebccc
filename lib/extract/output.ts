/** Results as a file: JSON Lines with everything, or a sheet with a row a document. */
import { extname } from "node:path";
import { stringify } from "csv-stringify/sync";
import writeExcelFile from "write-excel-file/node";
import { digest, type Journal, requireReplaceable } from "../journal.ts";
import { toJsonLines } from "../json-lines.ts";
import { writeWhole } from "../write-whole.ts";
import type { Extraction } from "./extract.ts";
import type { Field } from "./schema.ts";
import type { Cell, Row } from "./types.ts";

type Sheet = (Cell | null)[][];
type Results = Extraction<Record<string, unknown>>[];

export async function writeResults(
  file: string,
  results: Results,
  fields: Field[],
  journal: Journal<unknown>,
): Promise<void> {
  const content = await encode(extname(file).toLowerCase(), results, fields);
  await requireReplaceable(file, journal);
  await journal.set(digest(content), "written");
  await writeWhole(file, content);
}

async function encode(extension: string, results: Results, fields: Field[]): Promise<Buffer> {
  if (extension === ".jsonl") return Buffer.from(toJsonLines(results));
  // The byte-order mark tells Excel that it is UTF-8.
  if (extension === ".csv")
    return Buffer.from(
      stringify(overview(results, fields, JSON.stringify), {
        bom: true,
        escape_formulas: true,
        cast: { boolean: String },
      }),
    );
  const lists = fields.filter(({ type }) => type === "list");
  const sheets = [
    { sheet: "Documents", data: overview(results, fields, (rows) => `${rows.length} rows`) },
    // A sheet's name has at most 31 characters, and none of these.
    ...lists.map((list, index) => ({
      sheet: `${index + 1} ${list.key.replace(/[[\]\\/?*:']/g, " ")}`.slice(0, 31),
      data: rowsOf(results, list),
    })),
  ];
  return writeExcelFile(sheets.map((sheet) => ({ ...sheet, stickyRowsCount: 1 }))).toBuffer();
}

function overview(results: Results, fields: Field[], showList: (rows: unknown[]) => string): Sheet {
  const keys = fields.map(({ key }) => key);
  const rows = results.map(({ file, fields: found, error }) => {
    const each = keys.map((key) => found?.[key]);
    const reasons = keys.flatMap((key, index) => (each[index]?.reason ? `${key}: ${each[index].reason}` : []));
    return [
      file,
      ...each.map((result) => (Array.isArray(result?.value) ? showList(result.value) : cellOf(result?.value))),
      ...each.map((result) => (result && result.value !== null ? Number(result.confidence.toFixed(3)) : null)),
      error ?? (reasons.join("; ") || null),
    ];
  });
  return [["file", ...keys, ...keys.map((key) => `${key} confidence`), "problems"], ...rows];
}

function rowsOf(results: Results, { key, columns = [] }: Field): Sheet {
  const rows = results.flatMap(({ file, fields }) => {
    const { value, evidencePages = [] } = fields?.[key] ?? {};
    const found: Row[] = Array.isArray(value) ? value : [];
    return found.map((row, index) => [
      file,
      evidencePages[index] ?? null,
      ...columns.map((column) => cellOf(row[column.key])),
    ]);
  });
  return [["file", "page", ...columns.map((column) => column.key)], ...rows];
}

/** A zod schema's transform may have made anything of a value. */
function cellOf(value: unknown): Cell | null {
  if (value === null || value === undefined) return null;
  return typeof value === "number" || typeof value === "boolean" ? value : String(value);
}
