/** A file's pages, whether it is a PDF or an image: drawn on demand, turned, and in part. */
import pLimit from "p-limit";
import sharp, { type Sharp } from "sharp";
import { InputError } from "../errors.ts";
import { limits, readAtMost, requireAtMost } from "../limits.ts";
import { thread } from "../thread.ts";
import { mapBox } from "./geometry.ts";
import { fromPixels, headerOf, openImage, pixelsOf } from "./image.ts";
import type { View } from "./pdfium/file.ts";
import type { Layer } from "./pdfium/layer.ts";
import type { Pdfium } from "./pdfium/worker.ts";
import type { DocumentSettings } from "./settings.ts";

export interface Source extends AsyncDisposable {
  bytes: Uint8Array;
  isPdf: boolean;
  pageCount: number;
  /** It does not open without its password. */
  locked: boolean;
  /** Pages count from 1. */
  render(page: number, view?: View): Promise<Sharp>;
  /** An image has none. */
  layer(page: number): Promise<Layer | undefined>;
}

const onThread = thread<Pdfium>("documents/pdfium/worker.js");
// While the thread waits for a font, it must not draw another page without it.
const inTurn = pLimit(1);
const pdfium: typeof onThread = (work) => inTurn(() => onThread(work));

export async function openSource(
  file: string | Uint8Array,
  { password, maxPages = limits.pages }: Pick<DocumentSettings, "password" | "maxPages"> = {},
): Promise<Source> {
  const bytes = typeof file === "string" ? await readAtMost(file, limits.documentBytes) : file;
  requireAtMost(bytes.length, limits.documentBytes, "bytes");
  if (bytes.length === 0) throw new InputError("the file is empty");
  const isPdf = Buffer.from(bytes.subarray(0, 1024)).includes("%PDF-");
  const source = await (isPdf ? openPdf(bytes, password) : openPictures(bytes));
  if (source.pageCount > maxPages) await source[Symbol.asyncDispose]();
  requireAtMost(source.pageCount, maxPages, "pages");
  return source;
}

async function openPdf(bytes: Uint8Array, password?: string): Promise<Source> {
  const { id, ...facts } = await pdfium((api) => api.open(bytes, password));
  return {
    ...facts,
    bytes,
    isPdf: true,
    async render(page, view = {}) {
      const { data, width, height } = await pdfium((api) => api.render(id, page, view));
      return sharp(data, { raw: { width, height, channels: 4 } }).removeAlpha();
    },
    layer: (page) => pdfium((api) => api.layer(id, page)),
    [Symbol.asyncDispose]: () => pdfium((api) => api.close(id)),
  };
}

async function openPictures(bytes: Uint8Array): Promise<Source> {
  return {
    bytes,
    isPdf: false,
    pageCount: (await headerOf(bytes)).pages ?? 1,
    locked: false,
    async render(page, { turn, region, longestSide } = {}) {
      let image = openImage(bytes, page);
      if (turn) image = fromPixels(await pixelsOf(image)).rotate(90 * turn);
      if (region) {
        const [left, top, right, bottom] = mapBox(region, Math.floor);
        const part = { left, top, width: Math.max(1, right - left), height: Math.max(1, bottom - top) };
        image = fromPixels(await pixelsOf(image)).extract(part);
      }
      return longestSide ? image.resize(longestSide, longestSide, { fit: "inside" }) : image;
    },
    layer: async () => undefined,
    [Symbol.asyncDispose]: async () => {},
  };
}
