/** An adapter's folder: PEFT's two files, and beside them what PEFT has no place for. */
import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { ModelError, messageOf } from "../errors.ts";
import { writeWhole } from "../write-whole.ts";
import { openFiles, readJson, readOptionalJson, requireFile } from "./files.ts";
import type { HubOptions } from "./hub.ts";
import { encodeTensors, type FloatTensor, readFloats } from "./safetensors.ts";

/** One module's update is `alpha / rank` · B·A. */
export interface Factors {
  module: string;
  alpha: number;
  a: Omit<FloatTensor, "name">;
  b: Omit<FloatTensor, "name">;
}

export interface StoredAdapter {
  /** The model that it was trained on, as far as it says. */
  base: { id?: string; revision?: string; fingerprint?: string };
  maxPixels?: number;
  dropout: number;
  factors: Factors[];
}

const CONFIG = "adapter_config.json";
const WEIGHTS = "adapter_model.safetensors";
const EXTRAS = "dochop.json";
const KEY = /^base_model\.model\.(.+)\.lora_([AB])\.weight$/;

const isOff = (value: unknown) => !value || (typeof value === "object" && Object.keys(value).length === 0);

/** Settings that may have any value, because they do not change what a trained adapter computes. */
const HARMLESS = new Set([
  ...["auto_mapping", "inference_mode", "peft_version", "task_type", "runtime_config", "ensure_weight_tying"],
  ...["target_modules", "exclude_modules", "layers_to_transform", "layers_pattern"], // the tensors tell
  ...["megatron_core", "qalora_group_size", "eva_config"], // inert without another setting
]);

const Known = z.object({
  peft_type: z.literal("LORA", { error: ({ input }) => `${input} is not implemented, only LORA` }),
  base_model_name_or_path: z.string().nullish(),
  revision: z.string().nullish(),
  r: z.int().positive(),
  lora_alpha: z.number(),
  lora_dropout: z.number().default(0),
  use_rslora: z.boolean().default(false),
  rank_pattern: z.record(z.string(), z.number()).nullish(),
  alpha_pattern: z.record(z.string(), z.number()).nullish(),
  bias: z.literal("none", "training biases is not implemented").default("none"),
  // The other initialisations (PiSSA, OLoRA, LoftQ and the like) also change the base weights.
  init_lora_weights: z
    .union([z.boolean(), z.enum(["gaussian", "eva", "orthogonal"])], {
      error: ({ input }) => `${input} is not implemented`,
    })
    .optional(),
});

/** Any other setting that is switched on is refused, so that a feature newer than this list is never ignored. */
const Config = Known.loose().superRefine((config, context) => {
  for (const [key, value] of Object.entries(config)) {
    if (key in Known.shape || HARMLESS.has(key) || isOff(value)) continue;
    context.addIssue({ code: "custom", path: [key], message: "this PEFT feature is not implemented" });
  }
});

const Extras = z.object({
  version: z.literal(1, "was written by a newer dochop"),
  baseFingerprint: z.string(),
  maxPixels: z.number().optional(),
});

function withinRun(location: string): string {
  return existsSync(join(location, "adapter", CONFIG)) ? join(location, "adapter") : location;
}

/** Where an adapter's folder, or a run's, would have its weights. */
export function weightsIn(folder: string): string {
  return join(withinRun(folder), WEIGHTS);
}

/** `location` is an adapter's folder or hub id, or a run's folder. */
export async function readAdapter(location: string, options?: HubOptions): Promise<StoredAdapter> {
  const files = await openFiles(withinRun(location), options, "adapter");
  const config = await readJson(files, CONFIG, Config);
  const extras = await readOptionalJson(files, EXTRAS, Extras);

  const halves = new Map<string, { A?: FloatTensor; B?: FloatTensor }>();
  for (const tensor of (await readFloats(await requireFile(files, WEIGHTS))).tensors) {
    const [, module, half] = KEY.exec(tensor.name) ?? [];
    if (!module || !half)
      throw new ModelError(`${files.id} holds ${tensor.name}, which is not a linear layer's LoRA weight.`);
    halves.set(module, { ...halves.get(module), [half]: tensor });
  }
  if (halves.size === 0) throw new ModelError(`${files.id} holds no weights.`);

  const factors = [...halves].map(([module, { A: a, B: b }]) => {
    if (!a || !b) throw new ModelError(`${files.id} has only one of the two factors for ${module}.`);
    const rank = patternValue(config.rank_pattern, module) ?? config.r;
    if (a.shape[0] !== rank)
      throw new ModelError(`${files.id}: ${module} has rank ${a.shape[0]}, but ${CONFIG} says ${rank}.`);
    const alpha = patternValue(config.alpha_pattern, module) ?? config.lora_alpha;
    return { module, alpha: config.use_rslora ? alpha * Math.sqrt(rank) : alpha, a, b };
  });
  const base = {
    id: config.base_model_name_or_path || undefined,
    revision: config.revision ?? undefined,
    fingerprint: extras?.baseFingerprint,
  };
  return { base, maxPixels: extras?.maxPixels, dropout: config.lora_dropout, factors };
}

/** PEFT's keys are regular expressions for the end of a module's name, and the first that matches counts. */
function patternValue(pattern: Record<string, number> | null | undefined, module: string): number | undefined {
  return Object.entries(pattern ?? {}).find(([key]) => endingOf(key).test(module))?.[1];
}

function endingOf(key: string): RegExp {
  try {
    return new RegExp(`^(.*\\.)?(${key})$`);
  } catch (error) {
    throw new ModelError(`${CONFIG} has a pattern that cannot be read: ${messageOf(error)}`);
  }
}

export async function writeAdapter(
  folder: string,
  { base, maxPixels, dropout, factors }: StoredAdapter,
): Promise<void> {
  // The first module's value, and a pattern for those that differ.
  const spread = (pick: (each: Factors) => number | undefined) => {
    const [usual] = factors.map(pick);
    const others = factors.filter((each) => pick(each) !== usual).map((each) => [each.module, pick(each)]);
    return { usual, pattern: Object.fromEntries(others) };
  };
  const [rank, alpha] = [spread(({ a }) => a.shape[0]), spread((each) => each.alpha)];
  const config = {
    peft_type: "LORA",
    task_type: "CAUSAL_LM",
    base_model_name_or_path: base.id,
    revision: base.revision,
    r: rank.usual,
    rank_pattern: rank.pattern,
    lora_alpha: alpha.usual,
    alpha_pattern: alpha.pattern,
    lora_dropout: dropout,
    bias: "none",
    // Whole names: a suffix such as q_proj would also match the vision tower.
    target_modules: factors.map(({ module }) => module),
  };
  const tensors = factors.flatMap(({ module, a, b }) => [
    { ...a, name: `base_model.model.${module}.lora_A.weight` },
    { ...b, name: `base_model.model.${module}.lora_B.weight` },
  ]);
  const json = (value: object) => `${JSON.stringify(value, null, 2)}\n`;
  await mkdir(folder, { recursive: true });
  await writeWhole(join(folder, WEIGHTS), encodeTensors(tensors, { format: "pt" }));
  await writeWhole(join(folder, EXTRAS), json({ version: 1, baseFingerprint: base.fingerprint, maxPixels }));
  await writeWhole(join(folder, CONFIG), json(config));
}
