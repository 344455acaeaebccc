/** Llama and Qwen3: a decoder with no tower. */
import { readJson } from "../files.ts";
import { decoderSpec, textConfig } from "./decoder.ts";
import { type Family, renaming } from "./family.ts";

export const textOnly: Family = async (files) => {
  const config = await readJson(files, "config.json", textConfig("llama", "qwen3"));
  return {
    spec: { decoder: decoderSpec(config, "model", config.tie_word_embeddings) },
    maxPositions: config.max_position_embeddings,
    stopTokens: config.eos_token_id,
    rename: renaming([/^(?=embed_tokens\.|layers\.|norm\.)/, "model."]),
  };
};
