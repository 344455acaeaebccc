/** `dochop train`: SFT or GRPO on labelled examples. */
import { deriveSettings } from "../derive/settings.ts";
import type { DeriveOptions } from "../derive/train.ts";
import { bundledConfigs } from "../train/config.ts";
import type { TrainResult } from "../train/train.ts";
import { commandFor } from "./flags.ts";
import { percent, runCommand } from "./terminal.ts";

export const trainCommand = commandFor("train", "train a LoRA adapter; the same command resumes", deriveSettings)
  .option("--config <name>", `settings that flags override: a YAML or JSON file, or ${bundledConfigs().join(", ")}`)
  .action(async ({ json, ...options }: DeriveOptions & { json?: boolean }) => {
    const { trainDerivation } = await import("../derive/train.ts");
    await runCommand(json, (reporting) => trainDerivation({ ...options, ...reporting }), describe);
  });

function describe({ adapter, steps, accuracy }: TrainResult): string {
  const done = `Trained for ${steps} steps. The adapter is in ${adapter}`;
  if (!accuracy) return done;
  const coldStart =
    accuracy.afterColdStart === undefined ? "" : `${percent(accuracy.afterColdStart)} after the cold start, `;
  return `Held-out accuracy: ${percent(accuracy.before)} before, ${coldStart}${percent(accuracy.after)} after.\n${done}`;
}
