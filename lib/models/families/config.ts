/** The pieces from which families build the schemas of transformers' config files. */
import { z } from "zod";
import { type ModelFiles, readJson, readOptionalJson } from "../files.ts";

export const count = z.int().positive();
export const positive = z.number().positive();
export const tokenId = z.int().nonnegative();

/** One id, several or none. */
export const tokenIds = z
  .union([tokenId, z.array(tokenId)])
  .nullish()
  .transform((ids) => [ids ?? []].flat());

/** A setting of which only these values are implemented. */
export function only<const Values extends z.core.util.Literal[]>(...values: Values) {
  const wanted = values.map((value) => JSON.stringify(value)).join(" or ");
  return z.literal(values, {
    error: ({ input }) =>
      input === undefined ? `must be ${wanted}` : `${JSON.stringify(input)} is not supported, only ${wanted}`,
  });
}

/** A setting that must be left out, or at transformers' default. */
export function usual<const Value extends z.core.util.Literal>(value: Value) {
  return only(value).optional();
}

export const CLIP_COLOURS = { mean: [0.48145466, 0.4578275, 0.40821073], std: [0.26862954, 0.26130258, 0.27577711] };

/** Pillow's numbers for its filters. */
const FILTERS = { 1: "lanczos", 3: "bicubic" } as const;

/** The settings that every image processor has, with one processor's defaults. */
export function imageSettings(resample: keyof typeof FILTERS, colours: { mean: number[]; std: number[] }) {
  return z.object({
    do_resize: usual(true),
    do_rescale: usual(true),
    do_normalize: usual(true),
    rescale_factor: usual(1 / 255),
    resample: only(1, 3)
      .default(resample)
      .transform((code) => FILTERS[code]),
    image_mean: z.array(z.number()).length(3).default(colours.mean),
    image_std: z.array(positive).length(3).default(colours.std),
  });
}

/** transformers 5 saves these settings inside the processor's file. Earlier versions gave them a file of their own. */
export async function readImageSettings<T>(files: ModelFiles, schema: z.ZodType<T>): Promise<T> {
  const nested = await readOptionalJson(
    files,
    "processor_config.json",
    z.object({ image_processor: schema.optional() }),
  );
  return nested?.image_processor ?? readJson(files, "preprocessor_config.json", schema);
}

type TowerSize = "num_hidden_layers" | "hidden_size" | "intermediate_size" | "num_attention_heads" | "layer_norm_eps";

/** What the towers that take square tiles have in common. */
export function tiledTower(
  vision: Record<TowerSize | "patch_size" | "image_size", number>,
  colours: Record<"image_mean" | "image_std", number[]>,
) {
  return {
    depth: vision.num_hidden_layers,
    width: vision.hidden_size,
    mlpWidth: vision.intermediate_size,
    heads: vision.num_attention_heads,
    normEpsilon: vision.layer_norm_eps,
    patch: vision.patch_size,
    grid: Math.floor(vision.image_size / vision.patch_size),
    mean: colours.image_mean,
    std: colours.image_std,
    deepStack: [],
  };
}
