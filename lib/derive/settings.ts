/** The settings of training and evaluating on DocMIDE's examples. */
import { z } from "zod";
import { count, modelSettings, samplingSettings } from "../models/settings.ts";
import { trainSettings } from "../train/settings.ts";

const name = z.string().min(1);
const plain = z.boolean().default(false).describe("let the model do its own arithmetic, as in the paper");

export const deriveSettings = z.strictObject({
  data: name.optional().describe("labelled examples, as JSON Lines; by default a built-in synthetic set"),
  split: name.optional().describe("the split to train on; by default `train`, or the whole file if it names no splits"),
  ...trainSettings.shape,
  plain,
});

export const evaluateSettings = z.strictObject({
  data: name.describe("labelled examples, as JSON Lines"),
  split: name.optional().describe("the split to test on; by default `test`, or the whole file if it names no splits"),
  limit: count.optional().describe("test only the first examples"),
  plain,
  maxTokens: samplingSettings.shape.maxTokens.unwrap().default(1024).describe("the most tokens in a trace"),
  ...modelSettings.shape,
});
