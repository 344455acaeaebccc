/** Training from files: reads the config, tells DocMIDE's examples from TRL's records, and starts the processes. */
import type { z } from "zod";
import type { Example } from "../derive/examples.ts";
import { calculator } from "../derive/task.ts";
import { trainDerivation } from "../derive/train.ts";
import { chooseDevice } from "../engine/device.ts";
import { InputError } from "../errors.ts";
import type { Reporting } from "../progress.ts";
import { filesOf, isParquet, recordsOf } from "../records/files.ts";
import { loadRewards, type RewardFunction } from "../records/rewards.ts";
import { type Row, trainRecords } from "../records/train.ts";
import { Curated, conversationKeys } from "../records/trl.ts";
import { withConfig } from "../train/config.ts";
import { launch } from "../train/launch.ts";
import { isOneOfSeveral } from "../train/place.ts";
import type { TrainResult } from "../train/train.ts";
import { parse } from "../validate.ts";
import { jobSettings } from "./settings.ts";

export interface JobOptions<Labels = Example> extends Partial<Omit<z.input<typeof jobSettings>, "reward">>, Reporting {
  /** A bundled config's name, or a YAML or JSON file. The other options override it. */
  config?: string;
  /** A module's path, or a function. It sees a DocMIDE example, whose four rewards it replaces, or a record's columns. */
  reward?: string | RewardFunction<Labels>;
}

export async function trainFromFiles({
  signal,
  onProgress,
  reward: given,
  ...options
}: JobOptions<never>): Promise<TrainResult> {
  const reporting = { signal, onProgress };
  const asked = await withConfig({ ...options, ...(typeof given === "string" && { reward: given }) });
  const { reward: module, gpus, ...settings } = parse(jobSettings, asked, options.config ?? "train");
  if (settings.stage === "dpo" && settings.data === undefined)
    return (await import("./agent-example.ts")).trainAgentExample({ ...settings, gpus, reward: module, ...reporting });
  if (gpus > 1) {
    if (typeof given === "function") throw new InputError("With gpus, give the reward as a module's path.");
    if (isOneOfSeveral()) throw new InputError("This process has been launched as one of several: leave out gpus.");
    if (settings.device !== "cpu") chooseDevice(`cuda:${gpus - 1}`);
    return launch(new URL("./process.js", import.meta.url), gpus, { ...asked, gpus: 1 }, reporting);
  }

  const reward = typeof given === "function" ? given : module === undefined ? undefined : await loadRewards(module);
  if (module && settings.stage !== "grpo") throw new InputError(`A reward is for GRPO, not ${settings.stage}.`);
  const files = settings.data === undefined ? [] : await filesOf(settings.data, settings.split);
  const first = await firstOf(files);
  if (!files.some(isParquet) && !conversationKeys.some((key) => key in first))
    return trainDerivation({ ...settings, reward: reward as RewardFunction<Example> | undefined, ...reporting });

  const { data, split, evalSplit, limit, plain, trim, password, derivedFields, syntheticPages, tillPages, ...general } =
    settings;
  const forLabels = {
    evalSplit,
    trim,
    password,
    derivedFields,
    syntheticPages,
    tillPages,
    split: files[0] === data && split,
  };
  const unusable = Object.entries(forLabels).find(([, value]) => value);
  if (unusable) throw new InputError(`${data} holds conversations, to which ${unusable[0]} does not apply.`);
  const records = { files, limit, reward: reward as RewardFunction<Row> | undefined };
  if (!first.curated) return trainRecords({ ...records, wholeTurns: true }, { ...general, ...reporting });
  // An agent's trajectories: pictures have the size that they had in the search, and sums' results are not the model's.
  const maxPixels = general.maxPixels ?? parse(Curated, first.curated, `${data}: curated`).max_pixels ?? undefined;
  return trainRecords(
    { ...records, assistant: calculator },
    { ...general, maxPixels, maskAssisted: true, ...reporting },
  );
}

/** It tells the kind of data. What is wrong with a file is left for its reader to report. */
async function firstOf(files: string[]): Promise<Row> {
  try {
    for await (const { value } of recordsOf(files)) return Object(value());
  } catch {}
  return {};
}
