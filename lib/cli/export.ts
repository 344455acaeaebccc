/** `dochop export`: a checkpoint with an adapter merged in. */
import type { z } from "zod";
import { exportSettings } from "../models/settings.ts";
import { commandFor } from "./flags.ts";
import { runCommand } from "./terminal.ts";

export const exportCommand = commandFor(
  "export",
  "merge an adapter into a copy of its base model",
  exportSettings,
).action(async ({ json, ...options }: z.input<typeof exportSettings> & { json?: boolean }) => {
  const { exportMerged } = await import("../models/export.ts");
  await runCommand(
    json,
    (reporting) => exportMerged({ ...options, ...reporting }),
    ({ out }) => `The merged model is in ${out}`,
  );
});
