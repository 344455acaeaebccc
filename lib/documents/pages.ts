/** A document's pages as pictures: every page of a PDF or a TIFF, or an image, with wide blank margins trimmed. */
import { readFile } from "node:fs/promises";
import sharp, { type Region, type Sharp } from "sharp";
import type { Pixels } from "../engine/spec.ts";
import { InputError, messageOf } from "../errors.ts";
import { type ImageSource, openImage, pixelsOf } from "./image.ts";
import { isPdf, Pdf } from "./pdf.ts";

export interface PageOptions {
  password?: string;
  /** On by default. */
  trim?: boolean;
}

export interface Page {
  /** From 1. */
  number: number;
  /** The file's own path where it can be used as it is, and otherwise a PNG. */
  image: ImageSource;
  blank: boolean;
}

/** Pages are decoded as they are asked for. With `only`, that page alone. Errors do not name the file. */
export async function* readPages(file: string, options: PageOptions & { only?: number } = {}): AsyncGenerator<Page> {
  const { password, trim = true, only } = options;
  try {
    const bytes = await readFile(file);
    if (bytes.length === 0) throw new InputError("the file is empty");
    using pdf = isPdf(bytes) ? await Pdf.open(bytes, password) : undefined;
    const count = pdf?.pageCount ?? (await openImage(bytes).metadata()).pages ?? 1;
    if (count < (only ?? 1)) throw new InputError(`it has ${count} page(s), so no page ${only ?? 1}`);

    for (let number = only ?? 1; number <= (only ?? count); number++) {
      const pixels = await pixelsOf(pdf ? pdf.render(number) : openImage(bytes, number));
      const content = await findContent(pixels);
      const region = trim && content && isWorthTrimming(pixels, content) ? content : undefined;
      const image = pdf || count > 1 || region ? await toPng(pixels, region) : file;
      yield { number, image, blank: content === undefined };
    }
  } catch (error) {
    throw error instanceof InputError ? error : new InputError(messageOf(error), { cause: error });
  }
}

function fromPixels({ data, width, height }: Pixels): Sharp {
  return sharp(data, { raw: { width, height, channels: 3 } });
}

function toPng(pixels: Pixels, region?: Region): Promise<Buffer> {
  return (region ? fromPixels(pixels).extract(region) : fromPixels(pixels)).png({ compressionLevel: 1 }).toBuffer();
}

/** Shrinking to this side averages a scanner's specks away, and keeps small print. */
const surveySide = 512;
/** Of 255: how far from the paper's shade a mark must be. It is low, because faded print must never be cut off. */
const faintestMark = 10;
/** Around the content, as a share of the page's longer side. */
const border = 0.02;

/** The box around every mark, or nothing for a blank page. */
async function findContent(pixels: Pixels): Promise<Region | undefined> {
  const survey = fromPixels(pixels).resize(surveySide, surveySide, { fit: "inside", withoutEnlargement: true });
  const { data, info } = await survey.greyscale().raw().toBuffer({ resolveWithObject: true });
  const paper = data.toSorted()[data.length >> 1] ?? 255;
  let [left, top, right, bottom] = [info.width, info.height, 0, 0];
  for (let index = 0; index < data.length; index++) {
    if (Math.abs((data[index] ?? paper) - paper) < faintestMark) continue;
    const [x, y] = [index % info.width, Math.floor(index / info.width)];
    [left, top, right, bottom] = [Math.min(left, x), Math.min(top, y), Math.max(right, x + 1), Math.max(bottom, y + 1)];
  }
  if (right === 0) return undefined;

  const margin = border * Math.max(pixels.width, pixels.height);
  const span = (from: number, to: number, scale: number, side: number) => {
    const start = Math.max(0, Math.floor(from * scale - margin));
    return [start, Math.min(side, Math.ceil(to * scale + margin)) - start] as const;
  };
  const [x, width] = span(left, right, pixels.width / info.width, pixels.width);
  const [y, height] = span(top, bottom, pixels.height / info.height, pixels.height);
  return { left: x, top: y, width, height };
}

/** Ordinary margins stay, and so do those of a picture that is small enough to be seen whole. */
function isWorthTrimming(page: Pixels, content: Region): boolean {
  return Math.max(page.width, page.height) > 1024 && content.width * content.height < 0.4 * page.width * page.height;
}
