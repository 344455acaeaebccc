/** The settings of `dochop train`, whatever kind of data it is given. */
import { z } from "zod";
import { deriveSettings } from "../derive/settings.ts";
import { count } from "../models/settings.ts";

export const jobSettings = deriveSettings.extend({
  reward: z.string().min(1).optional().describe("a JavaScript module of reward functions, for GRPO"),
  gpus: count
    .max(64)
    .default(1)
    .describe("train in this many processes, each on a GPU of its own unless the device is cpu"),
});
