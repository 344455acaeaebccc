/** Reads any family's text config as the one decoder's spec. */
import { z } from "zod";
import type { DecoderSpec } from "../../engine/spec.ts";
import { count, only, positive, tokenIds, usual } from "./config.ts";
import { gatherRope, Rope, ropeAxes, ropeFrequencies } from "./rope.ts";

const LLAMA = {
  vocab_size: 32000,
  hidden_size: 4096,
  intermediate_size: 11008,
  num_hidden_layers: 32,
  num_attention_heads: 32,
  max_position_embeddings: 2048,
  rope_theta: 10_000,
  eos_token_id: 2,
};
const QWEN3 = {
  ...LLAMA,
  vocab_size: 151936,
  intermediate_size: 22016,
  num_key_value_heads: 32,
  head_dim: 128,
  max_position_embeddings: 32768,
  eos_token_id: null,
};
const QWEN3_VL = { ...QWEN3, max_position_embeddings: 128000, rope_theta: 500_000, mrope_section: [24, 20, 20] };
const QWEN3_5 = {
  ...QWEN3,
  vocab_size: 248320,
  intermediate_size: 12288,
  num_attention_heads: 16,
  num_key_value_heads: 4,
  head_dim: 256,
  partial_rotary_factor: 0.25,
  mrope_section: [11, 11, 10],
  full_attention_interval: 4,
};

/** By `model_type`: transformers' defaults for the config, and what its code does whatever the config says. */
const DECODERS = {
  llama: { defaults: LLAMA, queryKeyNorm: false, outputGate: false, normOffset: 0 },
  qwen3: { defaults: QWEN3, queryKeyNorm: true, outputGate: false, normOffset: 0 },
  qwen3_vl_text: { defaults: QWEN3_VL, queryKeyNorm: true, outputGate: false, normOffset: 0 },
  qwen3_5_text: { defaults: QWEN3_5, queryKeyNorm: true, outputGate: true, normOffset: 1 },
};
type DecoderType = keyof typeof DECODERS;

const dense = z.literal([0, null], { error: "mixtures of experts are not supported" }).optional();

const TextConfig = z
  .object({
    model_type: z.custom<DecoderType>(),
    vocab_size: count,
    hidden_size: count,
    intermediate_size: count,
    num_hidden_layers: count,
    num_attention_heads: count,
    num_key_value_heads: count.nullish(),
    head_dim: count.nullish(),
    max_position_embeddings: count,
    rms_norm_eps: positive.default(1e-6),
    tie_word_embeddings: z.boolean().default(false),
    eos_token_id: tokenIds,
    rope: Rope,

    layer_types: z.array(only("full_attention", "linear_attention")).nullish(),
    full_attention_interval: count.default(1),
    linear_num_key_heads: count.default(16),
    linear_num_value_heads: count.default(32),
    linear_key_head_dim: count.default(128),
    linear_value_head_dim: count.default(128),
    linear_conv_kernel_dim: count.default(4),

    hidden_act: usual("silu"),
    attention_bias: usual(false),
    mlp_bias: usual(false),
    use_sliding_window: usual(false),
    rope_interleaved: usual(false),
    attn_output_gate: usual(true),
    num_experts: dense,
    num_local_experts: dense,
  })
  .refine((config) => !config.layer_types || config.layer_types.length === config.num_hidden_layers, {
    path: ["layer_types"],
    error: "does not have num_hidden_layers entries",
  })
  .refine(({ model_type, rope }) => model_type === "qwen3_5_text" || rope.partial_rotary_factor === 1, {
    path: ["partial_rotary_factor"],
    error: "is supported only for Qwen3.5",
  });
export type TextConfig = z.infer<typeof TextConfig>;

/** The schema of a text config of one of these types. The first is assumed where it names none. */
export function textConfig(...types: [DecoderType, ...DecoderType[]]): z.ZodType<TextConfig> {
  return z
    .looseObject({ model_type: only(...types).default(types[0]) })
    .transform((given): unknown => {
      const config = { ...DECODERS[given.model_type].defaults, ...given };
      return { ...config, rope: gatherRope(config) };
    })
    .pipe(TextConfig);
}

export function decoderSpec(config: TextConfig, prefix: string, tiedHead: boolean): DecoderSpec {
  const { defaults: _, ...traits } = DECODERS[config.model_type];
  const headWidth = config.head_dim ?? Math.floor(config.hidden_size / config.num_attention_heads);
  const frequencies = ropeFrequencies(config.rope, headWidth);
  const layers = layersOf(config);
  const delta = {
    keyHeads: config.linear_num_key_heads,
    valueHeads: config.linear_num_value_heads,
    keyWidth: config.linear_key_head_dim,
    valueWidth: config.linear_value_head_dim,
    convolutionTaps: config.linear_conv_kernel_dim,
  };
  return {
    ...traits,
    prefix,
    layers,
    vocabulary: config.vocab_size,
    width: config.hidden_size,
    mlpWidth: config.intermediate_size,
    tiedHead,
    normEpsilon: config.rms_norm_eps,
    heads: config.num_attention_heads,
    kvHeads: config.num_key_value_heads ?? config.num_attention_heads,
    headWidth,
    ropeFrequencies: frequencies,
    ropeAxes: ropeAxes(config.rope, frequencies.length),
    ...(layers.includes("delta") && { delta }),
  };
}

function layersOf({ layer_types, num_hidden_layers, full_attention_interval }: TextConfig): DecoderSpec["layers"] {
  return Array.from({ length: num_hidden_layers }, (_, layer) => {
    const full = layer_types ? layer_types[layer] === "full_attention" : (layer + 1) % full_attention_interval === 0;
    return full ? "attention" : "delta";
  });
}
