/** InternVL3.5 as transformers lays it out: InternViT on a page's tiles and its thumbnail, before a Qwen3 decoder. */
import { z } from "zod";
import type { ImagePlan, Size, TowerSpec } from "../../engine/spec.ts";
import { readJson } from "../files.ts";
import {
  CLIP_COLOURS,
  count,
  imageSettings,
  only,
  positive,
  readImageSettings,
  tiledTower,
  tokenId,
  tokenIds,
  usual,
} from "./config.ts";
import { decoderSpec, textConfig } from "./decoder.ts";
import { type Architecture, areaOf, type Family, renaming, viewsOf } from "./family.ts";

export const IMAGE = "<IMG_CONTEXT>";

const side = z.union([
  count,
  z
    .tuple([count, count])
    .refine(([height, width]) => height === width, "must be square")
    .transform(([height]) => height),
]);

/** What the two layouts' configs share. */
export const InternVit = z.object({
  hidden_size: count.default(1024),
  intermediate_size: count.default(4096),
  num_hidden_layers: count.default(24),
  num_attention_heads: count.default(16),
  image_size: side.default(448),
  patch_size: side.default(14),
  layer_norm_eps: positive.default(1e-6),
  hidden_act: usual("gelu"),
  norm_type: usual("layer_norm"),
  num_channels: usual(3),
});

const Config = z.object({
  text_config: textConfig("qwen3", "llama"),
  vision_config: InternVit.extend({
    attention_bias: only(true),
    use_qk_norm: usual(false),
    use_mask_token: usual(false),
    use_absolute_position_embeddings: usual(true),
    use_mean_pooling: usual(true),
  }),
  image_token_id: tokenId.default(151667),
  tie_word_embeddings: z.boolean().default(true),
  eos_token_id: tokenIds,
  downsample_ratio: usual(0.5),
  projector_hidden_act: usual("gelu"),
  vision_feature_layer: usual(-1),
  vision_feature_select_strategy: usual("default"),
});

/** `crop_to_patches` is not read: transformers' processor turns it on, whatever the file says. */
function settingsFor(tile: number) {
  return imageSettings(3, CLIP_COLOURS).extend({
    size: z.object({ height: only(tile), width: only(tile) }).prefault({ height: 384, width: 384 }),
    min_patches: count.default(1),
    max_patches: count.default(12),
  });
}

export interface InternConfig
  extends Pick<z.infer<typeof Config>, "text_config" | "image_token_id" | "tie_word_embeddings" | "eos_token_id"> {
  vision_config: z.infer<typeof InternVit>;
}

interface Tiling {
  resample: ImagePlan["filter"];
  image_mean: number[];
  image_std: number[];
  min_patches: number;
  max_patches: number;
}

export const internVl: Family = async (files) => {
  const config = await readJson(files, "config.json", Config);
  return internArchitecture(config, await readImageSettings(files, settingsFor(config.vision_config.image_size)));
};

export function internArchitecture(config: InternConfig, tiling: Tiling): Architecture {
  const { text_config: text, vision_config: vision } = config;
  const tower: TowerSpec = {
    kind: "intern",
    imageToken: config.image_token_id,
    ...tiledTower(vision, tiling),
    merge: 2,
  };
  const tokensOf = (view: Size) => IMAGE.repeat(areaOf(view) / (tower.patch * tower.merge) ** 2);
  return {
    spec: { decoder: decoderSpec(text, "model.language_model", config.tie_word_embeddings), tower },
    maxPositions: text.max_position_embeddings,
    stopTokens: [...config.eos_token_id, ...text.eos_token_id],
    rename: renaming(
      [/^language_model\.lm_head\./, "lm_head."],
      [/^(model\.)?language_model\.(model\.)?/, "model.language_model."],
      [/^(?=vision_tower\.|multi_modal_projector\.)/, "model."],
    ),
    vision: {
      placeholder: IMAGE,
      plan: (size, maxPixels) => plan(size, maxPixels, vision.image_size, tiling),
      expand: (plan) => `<img>${viewsOf(plan).map(tokensOf).join("")}</img>`,
    },
  };
}

function plan(size: Size, maxPixels: number, tile: number, tiling: Tiling): ImagePlan {
  const most = Math.max(1, Math.min(tiling.max_patches, Math.floor(maxPixels / tile ** 2)));
  const thumbnail = { width: tile, height: tile };

  let best = thumbnail;
  let bestGap = Number.POSITIVE_INFINITY;
  for (const grid of grids(Math.min(tiling.min_patches, most), most, tile)) {
    const gap = Math.abs(size.width / size.height - grid.width / grid.height);
    // Of two grids with the page's shape, the larger wins if the page would fill over half of it.
    if (gap < bestGap || (gap === bestGap && areaOf(size) > areaOf(grid) / 2)) [best, bestGap] = [grid, gap];
  }
  const views = areaOf(best) > areaOf(thumbnail) ? [best, thumbnail] : [best];
  return { filter: tiling.resample, steps: views.map((view) => ({ ...view, from: "original", view: true })) };
}

/** In pixels, by number of tiles and then by width. */
function* grids(fewest: number, most: number, tile: number): Generator<Size> {
  for (let tiles = fewest; tiles <= most; tiles++) {
    for (let columns = 1; columns <= tiles; columns++) {
      if (tiles % columns === 0) yield { width: columns * tile, height: (tiles / columns) * tile };
    }
  }
}
