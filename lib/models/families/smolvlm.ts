/** SmolVLM and SmolVLM2: a SigLIP tower on a page's tiles and on the whole page, before a Llama decoder. */
import { z } from "zod";
import type { ImagePlan, Size, TowerSpec } from "../../engine/spec.ts";
import { readJson } from "../files.ts";
import {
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
import { areaOf, type Family, renaming, viewsOf } from "./family.ts";

const IMAGE = "<image>";
const BORDER = "<fake_token_around_image>";

const Config = z.object({
  text_config: textConfig("llama"),
  vision_config: z.object({
    hidden_size: count.default(1152),
    intermediate_size: count.default(3072),
    num_hidden_layers: count.default(12),
    num_attention_heads: count.default(16),
    image_size: count.default(224),
    patch_size: count.default(32),
    layer_norm_eps: positive.default(1e-6),
    hidden_act: usual("gelu_pytorch_tanh"),
    num_channels: usual(3),
  }),
  image_token_id: tokenId.default(128257),
  scale_factor: count.default(2),
  tie_word_embeddings: z.boolean().default(false),
  eos_token_id: tokenIds,
});

function settingsFor(tile: number) {
  return imageSettings(1, { mean: [0.5, 0.5, 0.5], std: [0.5, 0.5, 0.5] }).extend({
    size: z.object({ longest_edge: count.max(4096) }).default({ longest_edge: 1456 }),
    max_image_size: z.object({ longest_edge: only(tile) }).prefault({ longest_edge: 364 }),
    do_image_splitting: z.boolean().default(true),
  });
}
type Settings = z.infer<ReturnType<typeof settingsFor>>;

export const smolVlm: Family = async (files) => {
  const { text_config: text, vision_config: vision, ...config } = await readJson(files, "config.json", Config);
  const settings = await readImageSettings(files, settingsFor(vision.image_size));
  const tower: TowerSpec = {
    kind: "siglip",
    imageToken: config.image_token_id,
    ...tiledTower(vision, settings),
    merge: config.scale_factor,
  };
  return {
    spec: { decoder: decoderSpec(text, "model.text_model", config.tie_word_embeddings), tower },
    maxPositions: text.max_position_embeddings,
    // Not the text config's, which is left over from the decoder's pretraining and is now the padding token.
    stopTokens: config.eos_token_id,
    rename: renaming(),
    vision: {
      placeholder: IMAGE,
      plan: (size, maxPixels) => plan(size, maxPixels, settings),
      expand: (plan) => expand(plan, vision.image_size, (tower.grid / tower.merge) ** 2),
    },
  };
};

function plan(size: Size, maxPixels: number, settings: Settings): ImagePlan {
  const tile = settings.max_image_size.longest_edge;
  const whole = { width: tile, height: tile };
  const gridAt = (edge: number) => (settings.do_image_splitting ? toTiles(toEdge(size, edge), tile) : whole);

  let edge = settings.size.longest_edge;
  while (edge > tile && areaOf(gridAt(edge)) > maxPixels) edge = (Math.ceil(edge / tile) - 1) * tile;

  const grid = gridAt(edge);
  const views = areaOf(grid) > areaOf(whole) ? [grid, whole] : [whole];
  return {
    filter: settings.resample,
    steps: [
      { ...toEdge(size, edge), from: "original", view: false },
      ...views.map((view) => ({ ...view, from: "previous" as const, view: true })),
    ],
  };
}

/** Even a small page grows to this edge. */
function toEdge(size: Size, edge: number): Size {
  return rescale(size, edge, (short) => Math.max(1, short + (short % 2)));
}

function toTiles(size: Size, tile: number): Size {
  const roundUp = (side: number) => Math.max(1, Math.ceil(side / tile)) * tile;
  return rescale(size, roundUp(Math.max(size.width, size.height)), roundUp);
}

/** Sets the long side. The short one follows, truncated and then adjusted. */
function rescale({ width, height }: Size, long: number, adjust: (short: number) => number): Size {
  const ratio = width / height;
  return width >= height
    ? { width: long, height: adjust(Math.trunc(long / ratio)) }
    : { width: adjust(Math.trunc(long * ratio)), height: long };
}

function expand(plan: ImagePlan, tile: number, tokensPerTile: number): string {
  const features = IMAGE.repeat(tokensPerTile);
  let text = "";
  for (const grid of viewsOf(plan).slice(0, -1)) {
    for (let row = 1; row <= grid.height / tile; row++) {
      for (let column = 1; column <= grid.width / tile; column++)
        text += `${BORDER}<row_${row}_col_${column}>${features}`;
      text += "\n";
    }
    text += "\n";
  }
  return `${text}${BORDER}<global-img>${features}${BORDER}`;
}
