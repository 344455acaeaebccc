/** A document's pages as pictures: every page of a PDF or a TIFF, or an image, with wide blank margins trimmed. */
import type { Region } from "sharp";
import type { Pixels } from "../engine/spec.ts";
import { asInputError, InputError } from "../errors.ts";
import type { Turn } from "./geometry.ts";
import { fromPixels, type ImageSource, pixelsOf, toPng } from "./image.ts";
import { openSource, type Source } from "./source.ts";

export interface PageOptions {
  password?: string;
  /** On by default. */
  trim?: boolean;
}

export interface Page {
  /** From 1. */
  number: number;
  /** The file itself where it can be used as it is, and otherwise a PNG. */
  image: ImageSource;
  blank: boolean;
}

/** Pages are decoded as they are asked for. With `only`, that page alone. Errors do not name the file. */
export async function* readPages(file: string, options: PageOptions & { only?: number } = {}): AsyncGenerator<Page> {
  const { password, trim, only } = options;
  try {
    await using source = await openSource(file, { password });
    const count = source.pageCount;
    if (count < (only ?? 1)) throw new InputError(`it has ${count} page(s), so no page ${only ?? 1}`);
    for (let number = only ?? 1; number <= (only ?? count); number++)
      yield await readPage(source, file, number, { trim });
  } catch (error) {
    throw asInputError(error);
  }
}

export async function readPage(
  source: Source,
  file: ImageSource,
  number: number,
  { trim = true, turn }: { trim?: boolean; turn?: Turn },
): Promise<Page> {
  const pixels = await pixelsOf(await source.render(number, { turn }));
  const content = await findContent(pixels);
  const region = trim && content && isWorthTrimming(pixels, content) ? content : undefined;
  const isWholeFile = !source.isPdf && source.pageCount === 1 && !region && !turn;
  const image = isWholeFile ? file : await toPng(region ? fromPixels(pixels).extract(region) : fromPixels(pixels));
  return { number, image, blank: content === undefined };
}

/** Shrinking to this side averages a scanner's specks away, and keeps small print. */
const surveySide = 512;
/** Of 255: how far from the paper's shade a mark must be. It is low, because faded print must never be cut off. */
const faintestMark = 10;
/** Around the content, as a share of the page's longer side. */
const border = 0.02;

/** The box around every mark, or nothing for a blank page. */
export async function findContent(pixels: Pixels): Promise<Region | undefined> {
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
