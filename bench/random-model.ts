/** Checkpoints of Qwen3.5's real shapes with random weights, made offline, for dochop and its peers to load alike. */
import { execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { cacheFolder } from "#lib/cache.js";
import type { DecoderSpec, TowerSpec } from "#lib/engine/spec.js";
import { builtInShapes } from "#lib/models/shapes.js";
import { python } from "./job.ts";

/** Gives the chat template, the special tokens, and a tokenizer of about one token a character. */
const tiny = "test/fixtures/models/qwen3.5";

export function randomModel(id: string, timeout: number): string {
  const folder = cacheFolder(`random-${basename(id)}`);
  if (existsSync(folder)) return folder;
  const { decoder, tower } = builtInShapes.get(id) ?? {};
  if (!decoder?.delta || !tower) throw new Error(`${id} is not a Qwen3.5 whose shapes are built in.`);

  const small = mkdtempSync(join(tmpdir(), "dochop-shapes-"));
  cpSync(tiny, small, { recursive: true, filter: (path) => !/safetensors|recorded/.test(basename(path)) });
  const edit = <T>(name: string, change: (json: T) => void) => {
    const json = JSON.parse(readFileSync(join(small, name), "utf8"));
    change(json);
    writeFileSync(join(small, name), JSON.stringify(json));
  };
  edit<{ text_config: object; vision_config: object }>("config.json", (config) => {
    Object.assign(config.text_config, textConfig(decoder));
    Object.assign(config.vision_config, visionConfig(tower), { out_hidden_size: decoder.width });
  });
  for (const name of ["preprocessor_config.json", "video_preprocessor_config.json"])
    edit<object>(name, (config) =>
      Object.assign(config, { patch_size: tower.patch, size: { shortest_edge: 2 ** 16, longest_edge: 2 ** 24 } }),
    );
  // Every row of the head gets a token, so that neither side has a long list of them to ban.
  edit<{ model: { vocab: Record<string, number> }; added_tokens: { id: number; content: string }[] }>(
    "tokenizer.json",
    ({ model: { vocab }, added_tokens }) => {
      for (const { id: token, content } of added_tokens) vocab[content] = token;
      for (let token = Object.keys(vocab).length; token < decoder.vocabulary; token++) vocab[`w${token}`] = token;
    },
  );

  execFileSync(python, ["test/reference/random_checkpoint.py", small, "--out", `${folder}.partial`], {
    stdio: ["ignore", process.stderr, process.stderr],
    timeout,
  });
  renameSync(`${folder}.partial`, folder);
  rmSync(small, { recursive: true });
  return folder;
}

function textConfig({ delta, ...decoder }: DecoderSpec) {
  return {
    vocab_size: decoder.vocabulary,
    hidden_size: decoder.width,
    intermediate_size: decoder.mlpWidth,
    num_hidden_layers: decoder.layers.length,
    layer_types: decoder.layers.map((kind) => (kind === "delta" ? "linear_attention" : "full_attention")),
    num_attention_heads: decoder.heads,
    num_key_value_heads: decoder.kvHeads,
    head_dim: decoder.headWidth,
    linear_num_key_heads: delta?.keyHeads,
    linear_num_value_heads: delta?.valueHeads,
    linear_key_head_dim: delta?.keyWidth,
    linear_value_head_dim: delta?.valueWidth,
    max_position_embeddings: 2 ** 18,
    rope_parameters: {
      rope_type: "default",
      rope_theta: 1e7,
      partial_rotary_factor: 0.25,
      mrope_interleaved: true,
      mrope_section: [11, 11, 10],
    },
  };
}

function visionConfig(tower: TowerSpec) {
  return {
    depth: tower.depth,
    hidden_size: tower.width,
    intermediate_size: tower.mlpWidth,
    num_heads: tower.heads,
    num_position_embeddings: tower.grid ** 2,
    patch_size: tower.patch,
  };
}
