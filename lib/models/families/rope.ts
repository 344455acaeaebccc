/** Rotary position embeddings: a config's settings, as a frequency and an axis for each rotated pair. */
import { z } from "zod";
import { count, only, positive, usual } from "./config.ts";

const Plain = z.looseObject({
  rope_type: z.literal("default"),
  rope_theta: positive,
  partial_rotary_factor: positive.max(1),
  mrope_section: z.tuple([z.int(), z.int(), z.int()]).optional(),
  mrope_interleaved: usual(true),
});

const Llama3 = Plain.extend({
  rope_type: z.literal("llama3"),
  factor: positive,
  low_freq_factor: positive,
  high_freq_factor: positive,
  original_max_position_embeddings: count,
});

export const Rope = z
  .looseObject({ rope_type: only("default", "llama3") })
  .pipe(z.discriminatedUnion("rope_type", [Plain, Llama3]));
export type Rope = z.infer<typeof Rope>;

/** Gathers the settings in one place, as transformers 5 does. Older configs spread them, under other names. */
export function gatherRope(config: Record<string, unknown>): object {
  const { rope_theta, partial_rotary_factor = 1, mrope_section, rope_scaling, rope_parameters } = config;
  const nested: { type?: unknown } = rope_scaling ?? rope_parameters ?? {};
  return { rope_type: nested.type ?? "default", rope_theta, partial_rotary_factor, mrope_section, ...nested };
}

/** transformers computes these in float32, and positions in the thousands magnify the last bit. */
const f32 = Math.fround;

export function ropeFrequencies(rope: Rope, headWidth: number): number[] {
  const rotated = Math.floor(headWidth * rope.partial_rotary_factor);
  return Array.from({ length: Math.ceil(rotated / 2) }, (_, pair) => {
    const frequency = f32(1 / f32(f32(rope.rope_theta) ** f32((2 * pair) / rotated)));
    return rope.rope_type === "llama3" ? stretch(frequency, rope) : frequency;
  });
}

/** Llama 3 slows the long waves by `factor`, keeps the short ones, and blends those between. */
function stretch(frequency: number, rope: z.infer<typeof Llama3>): number {
  const { factor, low_freq_factor: low, high_freq_factor: high, original_max_position_embeddings: context } = rope;
  const wavelength = f32(f32(1 / frequency) * f32(2 * Math.PI));
  const turns = f32(f32(1 / wavelength) * context);
  const kept = Math.min(1, Math.max(0, f32(f32(turns - low) / (high - low))));
  return f32(f32(f32(f32(1 - kept) * frequency) / factor) + f32(kept * frequency));
}

/** Interleaved M-RoPE: pairs read time, row and column in turn. Past its section, an axis gives way to time. */
export function ropeAxes({ mrope_section }: Rope, pairs: number): number[] {
  return Array.from({ length: pairs }, (_, pair) => (pair < 3 * (mrope_section?.[pair % 3] ?? 0) ? pair % 3 : 0));
}
