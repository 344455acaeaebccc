/** A table from CSV or XLSX, as people save them: under a title, with blank rows, and headed in any letter case. */
import { CsvError, parse as parseCsv } from "csv-parse/sync";
import { InputError, messageOf } from "./errors.ts";
import { decodeText } from "./json-lines.ts";

export interface SheetRow {
  /** Such as `file, row 3`. */
  source: string;
  number: number;
  /** By heading, in lower case and with `_` for spaces. Empty cells, and a column of notes, are left out. */
  cells: Record<string, string>;
}

export function isSheet(name: string): boolean {
  return /\.(csv|tsv|xlsx)$/i.test(name);
}

/** The header is the first row that has all of `headings`. A workbook must have just one sheet with such a row. */
export async function readSheet(bytes: Uint8Array, name: string, headings: string[]): Promise<SheetRow[]> {
  const isHeader = (row: Cell[]) => headings.every((heading) => row.map(headingOf).includes(heading));
  const grids = /\.xlsx$/i.test(name)
    ? await gridsOfWorkbook(bytes, name)
    : [gridOfText(decodeText(bytes, name), name, isHeader)];
  const [grid, ...others] = grids.filter((each) => each.some(isHeader));
  if (!grid) throw new InputError(`${name}: no row has the headings ${headings.join(", ")}`);
  if (others.length > 0)
    throw new InputError(`${name}: several sheets have the headings ${headings.join(", ")}: keep one`);

  const top = grid.findIndex(isHeader);
  const header = (grid[top] ?? []).map(headingOf);
  const repeated = header.find((heading, column) => heading && header.indexOf(heading) < column);
  if (repeated) throw new InputError(`${name}: two columns are headed "${repeated}"`);
  return grid.flatMap((row, index) => {
    const source = `${name}, row ${index + 1}`;
    const cells = index > top && !isHeader(row) ? cellsOf(row, header, source) : {};
    return Object.keys(cells).length > 0 ? { source, number: index + 1, cells } : [];
  });
}

/** Several values in a cell stand on a line each, or else between semicolons. */
export function listIn(cell: string): string[] {
  return cell.split(/[\r\n]/.test(cell) ? /[\r\n]/ : ";").flatMap((item) => item.trim() || []);
}

type Cell = string | number | boolean | Date | null;

function headingOf(cell: Cell): string {
  return String(cell ?? "")
    .trim()
    .toLowerCase()
    .replace(/[\s-]+/g, "_");
}

function cellsOf(row: Cell[], header: string[], source: string): SheetRow["cells"] {
  const cells = row.flatMap((cell, column): [string, string][] => {
    const heading = header[column];
    // A spreadsheet keeps 15 digits, and the rest is noise from binary fractions.
    const text =
      typeof cell === "number" && !Number.isInteger(cell)
        ? String(Number(cell.toPrecision(15)))
        : String(cell ?? "").trim();
    if (text === "" || /^(notes?|comments?|remarks?)$/.test(heading ?? "")) return [];
    if (!heading) throw new InputError(`${source}: "${text}" stands under no heading. Is a quotation mark missing?`);
    if (cell instanceof Date || (typeof cell === "number" && Math.abs(cell) >= 1e15) || /^\d[.,]\d+E\+\d\d$/.test(text))
      throw new InputError(
        `${source}: ${heading} was turned into a date or a rounded number. Format the cell as text, and type it again.`,
      );
    return [[heading, text]];
  });
  return Object.fromEntries(cells);
}

async function gridsOfWorkbook(bytes: Uint8Array, name: string): Promise<Cell[][][]> {
  const { default: readWorkbook } = await import("read-excel-file/node");
  const sheets = await readWorkbook(Buffer.from(bytes)).catch((error) => {
    throw new InputError(`${name}: cannot be read as XLSX (${messageOf(error)})`, { cause: error });
  });
  return sheets.map(({ data }) => data as Cell[][]);
}

/** The header tells the delimiter: cells are full of commas and semicolons, which would mislead a guess from counts. */
function gridOfText(text: string, name: string, isHeader: (row: Cell[]) => boolean): Cell[][] {
  const opening = text.split("\n", 100).map((line) => line.replaceAll('"', ""));
  const delimiter = [",", ";", "\t", "|"].find((each) => opening.some((line) => isHeader(line.split(each))));
  const leniently = { relax_column_count: true, relax_quotes: true, trim: delimiter !== "\t" };
  try {
    return parseCsv(text, { delimiter, ...leniently });
  } catch (error) {
    throw error instanceof CsvError ? new InputError(`${name}: ${error.message}`, { cause: error }) : error;
  }
}
