/** The settings of `ask`. Their descriptions are also the command line's help. */
import { z } from "zod";
import { responderSettings } from "../models/responder.ts";
import { count } from "../models/settings.ts";
import { retrievalSettings } from "../search/settings.ts";

export const askSettings = z.strictObject({
  method: z
    .enum(["agent", "fixed", "tools", "retrieval", "pages", "text"])
    .optional()
    .describe("how to answer; by default the agent, or the fixed order for a local model with no adapter"),
  without: z.enum(["Locate", "Inspect", "Integrate", "Verify"]).optional().describe("a skill to leave out"),
  steps: count.max(100).default(8).describe("the most skills before an answer"),
  ...retrievalSettings.shape,
  ...responderSettings.shape,
});

export type AskSettings = z.output<typeof askSettings>;
