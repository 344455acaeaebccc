/** The settings of `search`. Their descriptions are also the command line's help. */
import { z } from "zod";
import { documentSettings } from "../documents/settings.ts";
import { count, modelSettings } from "../models/settings.ts";

export const querySchema = z.string().trim().min(1).max(10_000);

export const retrievalSettings = z.strictObject({
  top: count.default(5).describe("the pages that a search gives"),
  retriever: z
    .string()
    .min(1)
    .optional()
    .describe("a model that also ranks the pages' pictures, such as Qwen/Qwen3-VL-Embedding-2B"),
  ...documentSettings.shape,
});

export const searchSettings = retrievalSettings.extend(
  modelSettings.pick({ device: true, dtype: true, maxPixels: true }).shape,
);
