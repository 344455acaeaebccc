/** The settings of `report`. Their descriptions are also the command line's help. */
import { z } from "zod";
import { documentSettings } from "../../documents/settings.ts";

export const reportSettings = z.strictObject({
  out: z.string().min(1).default("report.html").describe("the HTML file; only an earlier report is replaced"),
  misses: z.int().min(0).max(1000).default(24).describe("the most misses to show of each evaluation, with their pages"),
  password: documentSettings.shape.password,
});
