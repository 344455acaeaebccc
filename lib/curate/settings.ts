/** The settings of `curate`. Their descriptions are also the command line's help. */
import { z } from "zod";
import { askSettings } from "../agent/settings.ts";
import { questionSettings } from "../eval/settings.ts";
import { count } from "../models/settings.ts";
import { retrievalSettings } from "../search/settings.ts";
import { workshopSettings } from "../workshop/settings.ts";

const name = z.string().min(1);

export const curateSettings = z.strictObject({
  data: name.describe("questions with their answers, as `hopgen` or `synth --kind long` writes them"),
  split: name.optional().describe("the split to take; by default `train`, or the whole file if it names no splits"),
  limit: count.optional().describe("take only the first questions"),
  documents: questionSettings.shape.documents,
  search: z.enum(["mcts", "best-of-n", "beam"]).default("mcts").describe("how the rollouts are spent"),
  simulations: count.max(1000).default(8).describe("the rollouts for each question"),
  branches: count.max(100).default(3).describe("the most actions that are proposed in one state"),
  depth: count.max(100).default(6).describe("the most actions in a trajectory, with its answer"),
  exploration: z.number().min(0).default(1.4).describe("UCT's weight on actions that have been tried little"),
  method: z
    .enum(["agent", "fixed", "tools"])
    .default("agent")
    .describe("skills in any order, in a fixed one, or bare tools"),
  ...askSettings.pick({ without: true, steps: true }).shape,
  scripted: z.boolean().default(false).describe("the generator is the script that solves `synth --kind long`"),
  student: name
    .optional()
    .describe("the model that will be trained, for which prompts are sized; a local generator, or the default model"),
  ...workshopSettings.shape,
  ...retrievalSettings.shape,
});

export type CurateSettings = z.output<typeof curateSettings>;
