/** The settings that every use of a model shares. Their descriptions are also the command line's help. */
import { z } from "zod";
import { InputError } from "../errors.ts";
import { parse } from "../validate.ts";
import type { Model } from "./model.ts";

export const count = z
  .int()
  .positive()
  .max(2 ** 31 - 1);

export const modelSettings = z.strictObject({
  model: z
    .string()
    .min(1)
    .optional()
    .describe("a hub id or a folder; by default the adapter's base, or one that suits the device"),
  revision: z.string().min(1).optional().describe("the hub model's branch, tag or commit"),
  adapter: z.string().min(1).optional().describe("an adapter's folder, or a run's"),
  device: z
    .string()
    .regex(/^(cpu|cuda(:\d+)?)$/, "expected cpu, cuda or cuda:N")
    .optional()
    .describe("cpu, cuda or cuda:N; by default the GPU if there is one"),
  dtype: z.enum(["bf16", "fp32"]).optional().describe("the weights' number type; bf16 by default"),
  maxPixels: count.optional().describe("the most pixels that a page is resized to"),
  seed: z.int().default(0).describe("decides every random draw"),
});

export const samplingSettings = z.strictObject({
  maxTokens: count.default(512).describe("the most tokens in a reply"),
  temperature: z.number().min(0).default(0).describe("0 takes the likeliest token"),
  topK: z.int().min(0).default(0).describe("sample among the k likeliest tokens; 0 for all"),
  topP: z
    .number()
    .gt(0)
    .max(1)
    .default(1)
    .describe("sample among the likeliest tokens that hold this much probability"),
});

export const exportSettings = z.strictObject({
  adapter: z.string().min(1).describe("the adapter's folder, or its run's"),
  out: z.string().min(1).describe("a new or empty folder for the merged checkpoint"),
  model: z.string().min(1).optional().describe("the base model, if it is not where the adapter says"),
  dtype: z
    .enum(["fp32", "bf16"])
    .default("fp32")
    .describe("of the merged tensors; bf16 is half the size, but rounds small changes away"),
});

/** For calls whose `model` may be a loaded one, which then brings its own settings. */
export function parseWithModel<T>(schema: z.ZodType<T>, { model, ...rest }: { model?: string | Model }, where: string) {
  const loaded = typeof model === "object" && model !== null && "handle" in model ? model : undefined;
  const settings = parse(schema, loaded ? rest : { ...rest, model }, where);
  const ignored = loaded && Object.keys(modelSettings.shape).find((key) => Reflect.get(rest, key) !== undefined);
  if (ignored) throw new InputError(`${where}: with a loaded model, give ${ignored} to loadModel.`);
  return { settings, loaded };
}

export type ModelSettings = z.input<typeof modelSettings>;
export type SamplingSettings = z.input<typeof samplingSettings>;
