/** The settings of `hopgen`. Their descriptions are also the command line's help. */
import { z } from "zod";
import { count } from "../models/settings.ts";
import { retrievalSettings } from "../search/settings.ts";
import { workshopSettings } from "../workshop/settings.ts";

const share = z.number().min(0).max(1);

export const hopgenSettings = z.strictObject({
  neighbours: count.max(20).default(3).describe("the pages that are shortlisted as related to each page"),
  paths: count.optional().describe("the most evidence paths in a document; by default as many as it has pages"),
  candidates: count.max(20).default(3).describe("the most questions for a path"),
  threshold: share.default(0.875).describe("the least mean of the evaluator's four scores"),
  testShare: share.default(0.3).describe("the share of documents that go into the test split"),
  language: z
    .string()
    .regex(/^[a-z]{2,3}$/, "expected a code such as en, ms or yue")
    .optional()
    .describe("the documents' language, such as ms or yue; found for each document by default"),
  ...workshopSettings.shape,
  ...retrievalSettings.omit({ top: true }).shape,
});

export type HopgenSettings = z.output<typeof hopgenSettings>;
