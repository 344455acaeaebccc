/** `search`: the pages of a document that best match a query. */
import type { z } from "zod";
import { withDocument } from "../documents/parse.ts";
import type { Model } from "../models/model.ts";
import type { Reporting } from "../progress.ts";
import { parse } from "../validate.ts";
import { type Hit, Retriever } from "./retriever.ts";
import { querySchema, searchSettings } from "./settings.ts";

export type SearchOptions = z.input<typeof searchSettings> & Reporting;

export async function search(file: string | Uint8Array, query: string, options: SearchOptions = {}): Promise<Hit[]> {
  const { signal, onProgress, ...rest } = options;
  const settings = parse(searchSettings, rest, "search");
  parse(querySchema, query, "The query");
  return withDocument(file, settings, async (document) => {
    await using embedder = await loadEmbedder(settings, { signal, onProgress });
    return await (await Retriever.open(document, { embedder, signal, onProgress })).search(query, settings.top);
  });
}

/** The engine is not even loaded without one. */
export async function loadEmbedder(
  { retriever, device, dtype, maxPixels }: z.input<typeof searchSettings>,
  reporting: Reporting,
): Promise<Model | undefined> {
  if (retriever === undefined) return undefined;
  const { loadModel } = await import("../models/model.ts");
  return loadModel({ model: retriever, device, dtype, maxPixels, ...reporting });
}
