/** InternVL3.5 in its authors' layout, translated to the one in internvl.ts. */
import { z } from "zod";
import type { StoredTensor } from "../../engine/spec.ts";
import { ModelError } from "../../errors.ts";
import { readJson } from "../files.ts";
import { byteLength } from "../safetensors.ts";
import { TokenizerFile } from "../tokenizer.ts";
import { count, only, tokenIds, usual } from "./config.ts";
import { textConfig } from "./decoder.ts";
import { type Family, renaming } from "./family.ts";
import { IMAGE, InternVit, internArchitecture } from "./internvl.ts";

const Config = z
  .object({
    llm_config: textConfig("qwen3", "llama"),
    vision_config: InternVit.extend({ qkv_bias: only(true), qk_normalization: only(false) }),
    eos_token_id: tokenIds,
    force_image_size: count.nullish(),
    dynamic_image_size: z.boolean().default(false),
    min_dynamic_patch: count.default(1),
    max_dynamic_patch: count.default(6),
    use_thumbnail: only(true),
    template: only("internvl2_5"),
    ps_version: only("v2"),
    downsample_ratio: usual(0.5),
    select_layer: usual(-1),
    pad2square: usual(false),
    use_backbone_lora: usual(0),
    use_llm_lora: usual(0),
  })
  .refine(({ force_image_size: forced, vision_config }) => !forced || forced === vision_config.image_size, {
    path: ["force_image_size"],
    error: "must equal vision_config.image_size",
  });

// These checkpoints keep their prompt format and colour statistics in Python code. That code also adds a default
// system message, which is left out here as in the other layout, so that the same weights get the same prompts.
const CHAT_TEMPLATE = [
  "{% for turn in messages %}<|im_start|>{{ turn.role }}\n",
  `{% for part in turn.content %}{{ part.text if part.type == "text" else "${IMAGE}\\n" }}{% endfor %}`,
  "<|im_end|>\n{% endfor %}",
  "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}",
].join("");
const IMAGENET_COLOURS = { image_mean: [0.485, 0.456, 0.406], image_std: [0.229, 0.224, 0.225] };

const renameTower = renaming(
  [/^vision_model\./, "vision_tower."],
  [/\.embeddings\.class_embedding$/, ".embeddings.cls_token"],
  [/\.embeddings\.patch_embedding\./, ".embeddings.patch_embeddings.projection."],
  [/\.embeddings\.position_embedding$/, ".embeddings.position_embeddings"],
  [/\.encoder\.layers\./, ".encoder.layer."],
  [/\.attn\.proj\./, ".attention.projection_layer."],
  [/\.norm1\./, ".layernorm_before."],
  [/\.norm2\./, ".layernorm_after."],
  [/\.ls([12])$/, ".lambda_$1"],
  [/^mlp1\.0\./, "multi_modal_projector.layer_norm."],
  [/^mlp1\.1\./, "multi_modal_projector.linear_1."],
  [/^mlp1\.3\./, "multi_modal_projector.linear_2."],
);

export const internVlChat: Family = async (files) => {
  const { llm_config: text, ...config } = await readJson(files, "config.json", Config);
  const { added_tokens } = await readJson(files, "tokenizer.json", TokenizerFile);
  const imageToken = added_tokens.find(({ content }) => content === IMAGE);
  if (!imageToken) throw new ModelError(`${files.id}/tokenizer.json has no ${IMAGE} token.`);

  const architecture = internArchitecture(
    { ...config, text_config: text, image_token_id: imageToken.id, tie_word_embeddings: text.tie_word_embeddings },
    {
      ...IMAGENET_COLOURS,
      resample: "bicubic",
      min_patches: config.min_dynamic_patch,
      max_patches: config.dynamic_image_size ? config.max_dynamic_patch : 1,
    },
  );
  return {
    ...architecture,
    chatTemplate: CHAT_TEMPLATE,
    rename: (tensor) => renameTower(tensor).flatMap(splitQkv).flatMap(architecture.rename),
  };
};

/** The fused rows are all the queries, then the keys, then the values, so each third is a tensor where it lies. */
function splitQkv(tensor: StoredTensor): StoredTensor[] {
  const [rows = 1, ...rest] = tensor.shape;
  if (!tensor.name.includes(".attn.qkv.") || rows % 3 !== 0) return [tensor];
  return ["q", "k", "v"].map((part, index) => ({
    ...tensor,
    name: tensor.name.replace(".attn.qkv.", `.attention.${part}_proj.`),
    offset: tensor.offset + (index * byteLength(tensor)) / 3,
    shape: [rows / 3, ...rest],
  }));
}
