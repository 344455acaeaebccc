/** Qwen3.5, Qwen3-VL and Qwen3-VL-Embedding: one tower that takes a page whole, before either of two decoders. */
import { z } from "zod";
import type { Size, TowerSpec } from "../../engine/spec.ts";
import { InputError } from "../../errors.ts";
import { type ModelFiles, readJson } from "../files.ts";
import { CLIP_COLOURS, count, imageSettings, only, readImageSettings, tokenId, tokenIds, usual } from "./config.ts";
import { decoderSpec, textConfig } from "./decoder.ts";
import { type Architecture, areaOf, type Family, renaming, viewsOf } from "./family.ts";

const IMAGE = "<|image_pad|>";
const MAX_ASPECT_RATIO = 200;

const Tower = z.object({
  depth: count.default(27),
  hidden_size: count.default(1152),
  intermediate_size: count.default(4304),
  num_heads: count.default(16),
  patch_size: count.default(16),
  spatial_merge_size: count.default(2),
  num_position_embeddings: count.default(2304),
  deepstack_visual_indexes: z.array(z.int().nonnegative()).default([8, 16, 24]),
  hidden_act: usual("gelu_pytorch_tanh"),
  in_channels: usual(3),
  temporal_patch_size: usual(2),
  rope_parameters: z.object({ rope_type: only("axial", "default").optional(), rope_theta: usual(10_000) }).nullish(),
});

const Qwen3VlConfig = z.object({
  text_config: textConfig("qwen3_vl_text"),
  vision_config: Tower,
  image_token_id: tokenId.default(151655),
  tie_word_embeddings: z.boolean().optional(),
  eos_token_id: tokenIds,
});

const Qwen35Config = Qwen3VlConfig.extend({
  text_config: textConfig("qwen3_5_text"),
  vision_config: Tower.extend({ deepstack_visual_indexes: z.array(z.int()).max(0, "is not supported").default([]) }),
  image_token_id: tokenId.default(248056),
});

function settingsFor({ patch_size, spatial_merge_size }: z.infer<typeof Tower>) {
  return imageSettings(3, CLIP_COLOURS).extend({
    patch_size: only(patch_size).prefault(14),
    merge_size: only(spatial_merge_size).prefault(2),
    temporal_patch_size: usual(2),
    // These "edges" are areas. The older keys override them.
    size: z.object({ shortest_edge: count.nullish(), longest_edge: count.nullish() }).nullish(),
    min_pixels: count.nullish(),
    max_pixels: count.nullish(),
  });
}

export const qwen35: Family = (files) => readQwen(files, Qwen35Config);
export const qwen3Vl: Family = async (files) => ({ ...(await readQwen(files, Qwen3VlConfig)), mayLackHead: true });

async function readQwen(files: ModelFiles, schema: z.ZodType<z.infer<typeof Qwen3VlConfig>>): Promise<Architecture> {
  const { text_config: text, vision_config: vision, ...config } = await readJson(files, "config.json", schema);
  const settings = await readImageSettings(files, settingsFor(vision));
  const tower: TowerSpec = {
    kind: "qwen",
    imageToken: config.image_token_id,
    depth: vision.depth,
    width: vision.hidden_size,
    mlpWidth: vision.intermediate_size,
    heads: vision.num_heads,
    normEpsilon: 1e-6,
    patch: vision.patch_size,
    grid: Math.floor(Math.sqrt(vision.num_position_embeddings)),
    merge: vision.spatial_merge_size,
    mean: settings.image_mean,
    std: settings.image_std,
    deepStack: vision.deepstack_visual_indexes,
  };
  const limits = {
    cell: tower.patch * tower.merge,
    minArea: settings.min_pixels ?? settings.size?.shortest_edge ?? 56 * 56,
    maxArea: settings.max_pixels ?? settings.size?.longest_edge ?? 28 * 28 * 1280,
  };
  const tiedHead = config.tie_word_embeddings ?? text.tie_word_embeddings;
  return {
    spec: { decoder: decoderSpec(text, "model.language_model", tiedHead), tower },
    maxPositions: text.max_position_embeddings,
    stopTokens: [...config.eos_token_id, ...text.eos_token_id],
    rename: renaming([/^(?=language_model\.|visual\.)/, "model."]),
    vision: {
      placeholder: IMAGE,
      videoPlaceholder: "<|video_pad|>",
      plan(size, maxPixels) {
        const own = fit(size, limits);
        const view = areaOf(own) <= maxPixels ? own : fitBudget(size, limits.cell, maxPixels);
        return { filter: settings.resample, steps: [{ ...view, from: "original", view: true }] };
      },
      expand: (plan) =>
        viewsOf(plan)
          .map((view) => IMAGE.repeat(areaOf(view) / limits.cell ** 2))
          .join(""),
    },
  };
}

/** The nearest size in whole cells (a cell is one token), brought within the checkpoint's range of areas. */
function fit(size: Size, { cell, minArea, maxArea }: { cell: number; minArea: number; maxArea: number }): Size {
  const { width, height } = size;
  if (Math.max(width / height, height / width) > MAX_ASPECT_RATIO) {
    throw new InputError(`A ${width} × ${height} image is too thin: the limit is ${MAX_ASPECT_RATIO} to 1.`);
  }
  const nearest = mapSides(size, (side) => roundHalfToEven(side / cell) * cell);
  if (areaOf(nearest) > maxArea) return scaleDown(size, cell, maxArea);
  if (areaOf(nearest) >= minArea) return nearest;
  const growth = Math.sqrt(minArea / areaOf(size));
  return mapSides(size, (side) => Math.ceil((side * growth) / cell) * cell);
}

function scaleDown(size: Size, cell: number, area: number): Size {
  const shrinkage = Math.sqrt(areaOf(size) / area);
  return mapSides(size, (side) => Math.max(1, Math.floor(side / shrinkage / cell)) * cell);
}

/** A strip stays one cell thick, so its length has to give way instead. */
function fitBudget(size: Size, cell: number, maxPixels: number): Size {
  const longest = Math.max(1, Math.floor(maxPixels / cell ** 2)) * cell;
  return mapSides(scaleDown(size, cell, maxPixels), (side) => Math.min(side, longest));
}

function mapSides({ width, height }: Size, map: (side: number) => number): Size {
  return { width: map(width), height: map(height) };
}

/** As Python's `round`. */
function roundHalfToEven(value: number): number {
  return value % 1 === 0.5 ? 2 * Math.round(value / 2) : Math.round(value);
}
