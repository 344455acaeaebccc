/** `dochop export`: a checkpoint with an adapter merged in. */
import type { ExportOptions } from "../models/export.ts";
import { exportSettings } from "../models/settings.ts";
import { commandFor } from "./flags.ts";
import { runCommand } from "./terminal.ts";

export const exportCommand = commandFor(
  "export",
  "merge an adapter into a copy of its base model",
  exportSettings,
).action(async ({ json, ...options }: ExportOptions & { json?: boolean }) => {
  const { exportMerged } = await import("../models/export.ts");
  await runCommand(
    json,
    (reporting) => exportMerged({ ...options, ...reporting }),
    ({ out }) => `The merged model is in ${out}`,
  );
});
