/** `dochop train`: SFT, GRPO or DPO on a data set. */
import { jobSettings } from "../job/settings.ts";
import type { JobOptions } from "../job/train.ts";
import { percent } from "../progress.ts";
import { bundledConfigs } from "../train/config.ts";
import { isOneOfSeveral } from "../train/place.ts";
import type { TrainResult } from "../train/train.ts";
import { commandFor } from "./flags.ts";
import { runCommand, runInTerminal } from "./terminal.ts";

export const trainCommand = commandFor("train", "train a LoRA adapter; the same command resumes", jobSettings)
  .option("--config <name>", `settings that flags override: a YAML or JSON file, or ${bundledConfigs().join(", ")}`)
  .action(async ({ json, ...options }: JobOptions & { json?: boolean }) => {
    const { trainFromFiles } = await import("../job/train.ts");
    // Under torchrun, the first process speaks for all. The others report only their errors.
    if (isOneOfSeveral() && process.env.RANK !== "0")
      await runInTerminal(({ signal }) => trainFromFiles({ ...options, signal }));
    else await runCommand(json, (reporting) => trainFromFiles({ ...options, ...reporting }), describe);
  });

function describe({ adapter, steps, accuracy, best }: TrainResult): string {
  const done = `Trained for ${steps} steps. The adapter is in ${adapter}`;
  if (!accuracy) return done;
  const coldStart =
    accuracy.afterColdStart === undefined ? "" : `${percent(accuracy.afterColdStart)} after the cold start, `;
  const kept = best
    ? `\nThe best, at ${percent(best.accuracy)} after ${best.step} steps of ${best.stage}, is in ${best.adapter}`
    : "";
  return `Held-out accuracy: ${percent(accuracy.before)} before, ${coldStart}${percent(accuracy.after)} after.\n${done}${kept}`;
}
