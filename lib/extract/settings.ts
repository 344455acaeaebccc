/** The settings of `extract`. Their descriptions are also the command line's help. */
import { z } from "zod";
import { askingSettings, pageSettings } from "../derive/settings.ts";
import { documentSettings } from "../documents/settings.ts";
import { modelSettings } from "../models/settings.ts";

export const extractSettings = z.strictObject({
  out: z
    .string()
    .regex(/\.(csv|xlsx|jsonl)$/i, "must end in .csv, .xlsx or .jsonl")
    .optional()
    .describe("a .csv, .xlsx or .jsonl file for the results; the same command then resumes"),
  ...askingSettings.shape,
  ...pageSettings.shape,
  ...documentSettings.shape,
  ...modelSettings.shape,
});
