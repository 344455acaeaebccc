/** Every training setting, with its default. The descriptions are also the command line's help. */
import { z } from "zod";
import { count, modelSettings, samplingSettings } from "../models/settings.ts";

const rate = z.number().positive();
const share = z.number().min(0).lt(1);

/** Sized for some fifty labelled pages, on which three epochs of SFT leave a third of the training fields wrong. */
export const stageDefaults = {
  sft: { epochs: 6, rate: 6e-4 },
  grpo: { epochs: 2, rate: 4e-5 },
  dpo: { epochs: 3, rate: 2e-5 },
};
const { sft, grpo, dpo } = stageDefaults;

export const trainSettings = modelSettings.extend({
  stage: z.enum(["sft", "grpo", "dpo"]).describe("what to train; grpo without an adapter does an SFT cold start first"),
  out: z.string().min(1).optional().describe("the run's folder; runs/STAGE by default"),

  epochs: count
    .optional()
    .describe(
      `passes over the data; ${sft.epochs} for SFT, ${grpo.epochs} for GRPO and ${dpo.epochs} for DPO by default`,
    ),
  steps: count.optional().describe("the number of steps, instead of epochs"),
  promptsPerStep: count
    .default(4)
    .describe("the most examples in a step, over all processes; those of one page stay together"),
  learningRate: rate
    .optional()
    .describe(`the peak rate; ${sft.rate} for SFT, ${grpo.rate} for GRPO and ${dpo.rate} for DPO by default`),
  coldStartEpochs: count.optional().describe("epochs of the SFT that precedes GRPO"),
  coldStartSteps: count.optional().describe("its number of steps, instead of epochs"),
  coldStartLearningRate: rate.optional().describe("its peak rate"),

  warmup: share.default(0.05).describe("the share of steps over which the rate rises"),
  decay: z.enum(["linear", "cosine", "none"]).default("linear").describe("how the rate then falls to zero"),
  weightDecay: z.number().min(0).default(0).describe("AdamW's decoupled weight decay"),
  maxGradientNorm: rate.default(1).describe("longer gradients are scaled down to this"),

  rank: count.max(1024).default(16).describe("of a new adapter"),
  alpha: rate.default(32).describe("a new adapter's update is scaled by alpha / rank"),
  loraVision: z.boolean().default(false).describe("a new adapter also changes the vision tower and connector"),
  loraDropout: share.default(0).describe("dropout on the decoder's adapter inputs, in SFT only"),
  maskAssisted: z
    .boolean()
    .default(false)
    .describe("SFT does not teach what checked decoding will write for the model"),

  groupSize: count.min(2).max(4096).default(8).describe("GRPO's samples for each prompt"),
  maxTokens: count.optional().describe("the most tokens in a sample; by default 1.5 times the longest label, or 512"),
  temperature: rate.default(1).describe("of GRPO's samples"),
  topK: samplingSettings.shape.topK,
  topP: samplingSettings.shape.topP,
  denominator: z
    .enum(["dapo", "grpo", "dr_grpo"])
    .default("dapo")
    .describe("what token losses are divided by, as TRL's loss_type"),
  klWeight: z.number().min(0).default(0).describe("the weight of KL from the adapter that GRPO starts with"),
  updatesPerStep: count.default(1).describe("optimiser updates on each step's samples"),
  clipLow: share.default(0.2).describe("later updates ignore probability ratios below 1 minus this"),
  clipHigh: z.number().min(0).default(0.2).describe("and above 1 plus this"),
  maskTruncated: z.boolean().default(false).describe("samples that ran out of tokens carry no loss"),

  beta: rate.default(0.1).describe("how strongly DPO holds to the adapter that it starts with"),

  memory: z
    .number()
    .positive()
    .max(2 ** 20)
    .optional()
    .describe("the most GiB to use; all of the device's by default"),
  microBatchTokens: count.optional().describe("the most distinct tokens in one backward pass; planned by default"),
  checkpointing: z
    .boolean()
    .optional()
    .describe("recompute each layer in the backward pass, to save memory; planned by default"),
  evalSteps: count.optional().describe("measure held-out accuracy this often, and keep the best adapter in OUT/best"),
  saveSeconds: z.number().min(0).default(60).describe("the time between checkpoints"),
});

export type TrainSettings = z.output<typeof trainSettings>;

export type Stage = TrainSettings["stage"];

/** The phases that the settings ask for. GRPO from a new adapter has a cold start before it. */
export function lengthsOf(settings: TrainSettings) {
  const phase = (stage: Stage, given: Pick<TrainSettings, "epochs" | "steps" | "learningRate">) => ({
    stage,
    epochs: given.epochs ?? stageDefaults[stage].epochs,
    steps: given.steps,
    peakRate: given.learningRate ?? stageDefaults[stage].rate,
  });
  const main = phase(settings.stage, settings);
  if (settings.stage !== "grpo" || settings.adapter !== undefined) return [main];
  const { coldStartEpochs: epochs, coldStartSteps: steps, coldStartLearningRate: learningRate } = settings;
  return [phase("sft", { epochs, steps, learningRate }), main];
}

/** Whether a frozen copy of the starting adapter is kept. */
export function needsReference(stage: Stage, { klWeight }: { klWeight: number }): boolean {
  return stage === "dpo" || (stage === "grpo" && klWeight > 0);
}

/** Pages are resized to at most this for training, unless the settings or the starting adapter say otherwise. */
export const defaultMaxPixels = 1536 * 1536;

/** These may change when a run is resumed: they alter its results by rounding at most. */
export const incidentalSettings = ["out", "device", "memory", "microBatchTokens", "checkpointing", "saveSeconds"];
