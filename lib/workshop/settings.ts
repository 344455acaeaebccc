/** The settings that `hopgen` and `curate` share. Their descriptions are also the command line's help. */
import { z } from "zod";
import { responderSettings } from "../models/responder.ts";

const name = z.string().min(1);
const { model, temperature, concurrency, endpoint } = responderSettings.shape;

export const workshopSettings = z.strictObject({
  out: name.describe("the folder for the results; the same command resumes"),
  budget: z
    .int()
    .positive()
    .optional()
    .describe("begin nothing new once this many tokens have been used, over all runs"),
  ...responderSettings.shape,
  model: model.describe("the generator: a hub id, a folder, or its name at the endpoint"),
  temperature: temperature.describe(
    "the generator's; 0.7 for a local model by default, and the endpoint's own default",
  ),
  concurrency: concurrency.describe("the most questions, pages or paths in hand at once"),
  evaluator: name.optional().describe("the model that scores what the generator writes"),
  evaluatorEndpoint: endpoint.describe("the evaluator's OpenAI-compatible API, if it is hosted"),
});

export type WorkshopSettings = z.output<typeof workshopSettings>;
