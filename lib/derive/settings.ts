/** The settings of training and evaluating on DocMIDE's examples. */
import { z } from "zod";
import { documentSettings } from "../documents/settings.ts";
import { count, modelSettings, samplingSettings } from "../models/settings.ts";
import { trainSettings } from "../train/settings.ts";

const name = z.string().min(1);
const plain = z.boolean().default(false).describe("let the model do its own arithmetic, as in the paper");

export const pageSettings = z.strictObject({
  password: documentSettings.shape.password,
  trim: z.boolean().optional().describe("cut wide blank margins off pages; on by default"),
});

export const askingSettings = z.strictObject({
  samples: count.max(64).default(1).describe("traces that vote on each field; with 1, the likeliest tokens are taken"),
  plain,
  maxTokens: samplingSettings.shape.maxTokens.unwrap().default(1024).describe("the most tokens in a trace"),
});

const perEpoch = z.int().min(0).max(100_000).default(0);

export const mixSettings = z.strictObject({
  derivedFields: perEpoch.describe(
    "further fields to ask of each labelled column in each epoch, from those of other pages",
  ),
  syntheticPages: perEpoch.describe("new synthetic pages of varied kinds in each epoch"),
  tillPages: perEpoch.describe("new synthetic till receipts in each epoch"),
});

export const deriveSettings = z.strictObject({
  data: name
    .optional()
    .describe(
      "labelled examples as JSON Lines, JSON, YAML, CSV or XLSX, or TRL's conversations; by default a built-in set",
    ),
  split: name.optional().describe("the split to train on; by default `train`, or the whole file if it names no splits"),
  limit: count.optional().describe("train on only the first examples"),
  evalSplit: name.optional().describe("a held-out split to measure accuracy on; `validation` with evalSteps"),
  ...mixSettings.shape,
  ...trainSettings.shape,
  plain,
  ...pageSettings.shape,
});

export const evaluateSettings = z.strictObject({
  data: name.describe("labelled examples, as JSON Lines"),
  split: name.optional().describe("the split to test on; by default `test`, or the whole file if it names no splits"),
  limit: count.optional().describe("test only the first examples"),
  progress: name.optional().describe("a file that keeps the model's replies, so that the same command resumes"),
  out: name.optional().describe("a new JSON file for the result; `report` shows those within a run's folder"),
  ...askingSettings.shape,
  ...pageSettings.shape,
  ...modelSettings.shape,
});
