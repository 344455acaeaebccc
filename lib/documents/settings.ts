/** The settings for reading documents. Their descriptions are also the command line's help. */
import { z } from "zod";
import { limits } from "../limits.ts";

const name = z.string().min(1);

export const documentSettings = z.strictObject({
  password: name.optional().describe("for PDFs that need one"),
  ocr: name
    .optional()
    .describe("for pages without a sound text layer: tesseract by default, none, or a folder with PP-OCR's models"),
  ocrLanguage: z
    .string()
    .regex(/^[a-z]{3}(_[a-z]+)*$/, "expected one of Tesseract's codes, such as eng, deu or chi_tra")
    .optional()
    .describe("one of Tesseract's codes, such as deu; found for each page by default"),
  maxPages: z.int().positive().optional().describe(`a document with more pages is refused; ${limits.pages} by default`),
  cache: z.boolean().optional().describe("keep what is read from a document in the user's cache; on by default"),
});

export type DocumentSettings = z.output<typeof documentSettings>;

export const parseSettings = documentSettings.extend({
  page: z.int().positive().optional().describe("only this page, counted from 1"),
});
