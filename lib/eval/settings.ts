/** The settings for evaluating on questions. Their descriptions are also the command line's help. */
import { z } from "zod";
import { askSettings } from "../agent/settings.ts";
import { evaluateSettings } from "../derive/settings.ts";
import { responderSettings } from "../models/responder.ts";

const name = z.string().min(1);
const { split, limit, progress } = evaluateSettings.shape;

export const questionSettings = z.strictObject({
  data: name.describe("labelled fields or questions, or a benchmark in its own format"),
  split,
  limit,
  progress,
  documents: name.optional().describe("the folder of the questions' documents; by default that of the data"),
  predictions: name.optional().describe("score this file's answers, and run no model"),
  out: name
    .optional()
    .describe(
      "a new file for the answers, as `report` or the benchmark's scorer reads them; for OmniDocBench, a folder",
    ),
  judge: name.optional().describe("a model that also marks each answer"),
  judgeEndpoint: responderSettings.shape.endpoint.describe("the judge's OpenAI-compatible API, if it is hosted"),
  ...askSettings.shape,
});

export type QuestionSettings = z.output<typeof questionSettings>;
