/** The settings of `doctor` and `bench`. Their descriptions are also the command line's help. */
import { z } from "zod";
import { count, modelSettings } from "../models/settings.ts";
import { trainSettings } from "../train/settings.ts";

const { memory, groupSize, promptsPerStep, rank } = trainSettings.shape;
const tokens = count.max(2 ** 17);

export const doctorSettings = modelSettings.extend({
  stage: trainSettings.shape.stage.default("grpo").describe("the stage to plan for"),
  plan: z.boolean().default(false).describe("only plan the memory of training, which reads no weights"),
  memory: memory.describe("the GiB to plan for; implies --plan, and a GPU unless the device is cpu"),
  promptTokens: tokens.default(1500).describe("the longest prompt to plan for"),
  maxTokens: tokens
    .default(400)
    .describe("the longest sample to plan for, or all that follows a conversation's first prompt"),
  groupSize,
  promptsPerStep,
  rank,
});

export const benchSettings = modelSettings.pick({ revision: true, device: true, seed: true }).extend({
  model: modelSettings.shape.model.describe("a hub id or a folder, whose shapes get random weights"),
  memory,
  promptTokens: tokens.optional().describe("the prompt's length; 1500 on a GPU and 512 on a CPU by default"),
  maxTokens: tokens.min(2).optional().describe("each sample's length; 400 on a GPU and 64 on a CPU by default"),
  groupSize,
  only: z.enum(["kernels", "model"]).optional().describe("time just one of the two parts"),
});
