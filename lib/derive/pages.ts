/** The pictures of labelled examples, prepared as `extract` prepares them. */
import type { ImageSource } from "../documents/image.ts";
import { type PageOptions, readPages } from "../documents/pages.ts";
import { InputError } from "../errors.ts";
import type { Reporting } from "../progress.ts";
import type { Example } from "./examples.ts";

export type WithPages = Example & { pages: ImageSource[] };

/** An example that names no page is shown every page of its files. */
export async function withPages(
  examples: Example[],
  { signal, onProgress, ...options }: PageOptions & Reporting,
): Promise<WithPages[]> {
  const known = new Map<string, ImageSource[]>();
  const all: WithPages[] = [];
  for (const example of examples) {
    const pages: ImageSource[] = [];
    for (const file of example.images) {
      signal?.throwIfAborted();
      const key = `${example.page} ${file}`;
      const images = known.get(key) ?? (await imagesOf(file, { ...options, only: example.page }, example.source));
      known.set(key, images);
      pages.push(...images);
    }
    all.push({ ...example, pages });
    onProgress?.({ task: "reading pages", done: all.length, total: examples.length });
  }
  return all;
}

async function imagesOf(
  file: string,
  options: Parameters<typeof readPages>[1],
  source: string,
): Promise<ImageSource[]> {
  const images = [];
  try {
    for await (const { image } of readPages(file, options)) images.push(image);
  } catch (error) {
    throw InputError.at(`${source}: Cannot read ${file}`, error);
  }
  return images;
}
