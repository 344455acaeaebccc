/** Reads a picture as a person would see it: upright, on white, in 8-bit RGB. */
import sharp, { type Metadata, type Sharp } from "sharp";
import type { Pixels, Size } from "../engine/spec.ts";
import { InputError, messageOf } from "../errors.ts";
import { limits, readAtMost, requireAtMost } from "../limits.ts";

/** A file's path, or its bytes. */
export type ImageSource = string | Uint8Array;

/** Decodes the header alone, so damage further in goes unnoticed until `readImage`. */
export function readImageSize(source: ImageSource): Promise<Size> {
  return withImage(source, async (_, size) => size);
}

export function readImage(source: ImageSource): Promise<Pixels> {
  return withImage(source, pixelsOf);
}

/** Models were trained on the pixels of Pillow, which applies no colour profile and ignores decoder warnings. */
export function openImage(bytes: Uint8Array, page = 1): Sharp {
  return sharp(bytes, {
    page: page - 1,
    autoOrient: true,
    ignoreIcc: true,
    failOn: "error",
    limitInputPixels: limits.pixels,
  });
}

export async function headerOf(bytes: Uint8Array): Promise<Metadata> {
  const header = await sharp(bytes, { limitInputPixels: false }).metadata();
  requireAtMost(header.width * header.height, limits.pixels, "pixels");
  return header;
}

export async function pixelsOf(image: Sharp): Promise<Pixels> {
  const rgb = image.flatten({ background: "white" }).toColourspace("srgb");
  const { data, info } = await rgb.raw().toBuffer({ resolveWithObject: true });
  return { width: info.width, height: info.height, data };
}

export function fromPixels({ data, width, height }: Pixels): Sharp {
  return sharp(data, { raw: { width, height, channels: 3 } });
}

export function toPng(image: Sharp): Promise<Buffer> {
  return image.png({ compressionLevel: 1 }).toBuffer();
}

/** For a web page. */
export async function toDataUrl(image: Sharp): Promise<string> {
  return `data:image/jpeg;base64,${(await image.flatten({ background: "white" }).jpeg().toBuffer()).toString("base64")}`;
}

export async function readImageBytes(source: ImageSource): Promise<Uint8Array> {
  return typeof source === "string" ? readAtMost(source, limits.documentBytes) : source;
}

async function withImage<T>(source: ImageSource, use: (image: Sharp, size: Size) => Promise<T>): Promise<T> {
  try {
    // Given a path, libvips could answer from its cache for a file that has since changed.
    const bytes = await readImageBytes(source);
    const { pages = 1, autoOrient: size } = await headerOf(bytes);
    if (pages > 1) throw new Error(`it has ${pages} pages; save each as an image of its own`);
    return await use(openImage(bytes), size);
  } catch (error) {
    const name = typeof source === "string" ? source : `of ${source.length} bytes`;
    throw new InputError(`Cannot read the image ${name}: ${messageOf(error)}`, { cause: error });
  }
}
