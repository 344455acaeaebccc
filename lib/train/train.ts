/** Sets up a run from a task and its settings, and hands it to the training loop. */
import { createHash } from "node:crypto";
import { join } from "node:path";
import type { z } from "zod";
import { InputError } from "../errors.ts";
import { Adapter } from "../models/adapter.ts";
import { fingerprintOf } from "../models/fingerprint.ts";
import { loadModel, type Model } from "../models/model.ts";
import type { Reporting } from "../progress.ts";
import { parse } from "../validate.ts";
import { type Phase, TrainingLoop } from "./loop.ts";
import { RunFolder } from "./run-folder.ts";
import { type Length, planSteps } from "./schedule.ts";
import {
  defaultMaxPixels,
  stageDefaults as defaults,
  incidentalSettings,
  type TrainSettings,
  trainSettings,
} from "./settings.ts";
import { digestOfItems, type Item, prepareItems, type Task, type TrainingExample } from "./task.ts";

export type TrainOptions = z.input<typeof trainSettings> & Reporting;

export interface TrainResult {
  /** The run's folder, and the adapter's within it. */
  out: string;
  adapter: string;
  steps: number;
  /** On held-out data, where the task has some. */
  accuracy?: { before: number; afterColdStart?: number; after: number };
}

/** Calling it again with the same task and settings resumes the run, or returns its result if it has finished. */
export async function trainTask<Example extends TrainingExample>(
  task: Task<Example>,
  { signal: given, onProgress, ...options }: TrainOptions,
): Promise<TrainResult> {
  const settings = parse(trainSettings, options, "train");
  if (settings.stage === "grpo" && !task.reward) throw new InputError("GRPO needs a reward function.");
  const lostLock = new AbortController();
  const reporting = { signal: AbortSignal.any([lostLock.signal, ...(given ? [given] : [])]), onProgress };
  await using folder = await RunFolder.open(settings.out ?? join("runs", settings.stage), (error) =>
    lostLock.abort(error),
  );

  // A run stays on the commit that it started from, whatever the hub has since published.
  const stored = await folder.storedSettings();
  const sameModel = stored !== undefined && (settings.model ?? stored.model) === stored.model;
  const revision = settings.revision ?? (sameModel ? (stored.revision as string | undefined) : undefined);
  const { device, dtype, maxPixels, seed } = settings;
  await using model = await loadModel({
    model: settings.model,
    adapter: settings.adapter,
    revision,
    device,
    dtype,
    maxPixels,
    seed,
    ...reporting,
  });
  await using adapter = model.adapter ?? (await Adapter.create(model, { ...settings, vision: settings.loraVision }));
  if (settings.loraVision && !adapter.adaptsTower) {
    throw new InputError(`loraVision needs a new adapter: ${settings.adapter} does not change the vision tower.`);
  }
  adapter.maxPixels = maxPixels ?? adapter.maxPixels ?? defaultMaxPixels;
  adapter.dropout = settings.loraDropout;
  model.adapter = adapter;

  const items = await prepareItems(model, adapter, task, reporting);
  const phases = planPhases(items, settings);
  const resolved = { ...settings, maxTokens: settings.maxTokens ?? enoughTokens(items) };
  if (settings.stage === "grpo") requireRoom(model, items, resolved.maxTokens);

  const identity = {
    ...resolved,
    ...model.settings,
    model: model.id,
    revision: model.checkpoint.revision,
    maxPixels: adapter.maxPixels,
    weights: await fingerprintOf(model.checkpoint.tensors),
    startingAdapter:
      settings.adapter &&
      createHash("sha256")
        .update(await adapter.read("weights"))
        .digest("hex"),
    examples: digestOfItems(items),
  };
  // The digests say whether the model and the adapter are the same, wherever they now lie.
  const checkpoint = await folder.begin(identity, [...incidentalSettings, "model", "adapter"]);
  await using loop = new TrainingLoop({ adapter, task, phases, folder, settings: resolved, ...reporting });
  const accuracies = await loop.run(checkpoint);

  const [before, after] = [accuracies[0], accuracies.at(-1)];
  const afterColdStart = phases.length > 1 ? accuracies[1] : undefined;
  return {
    out: folder.path,
    adapter: folder.adapter,
    steps: phases.reduce((sum, { batches }) => sum + batches.length, 0),
    accuracy: before === undefined || after === undefined ? undefined : { before, afterColdStart, after },
  };
}

function planPhases(items: Item[], settings: TrainSettings): Phase[] {
  const { stage, epochs, steps, learningRate } = settings;
  const phase = (kind: Phase["stage"], among: Item[], length: Length, peakRate: number): Phase => ({
    stage: kind,
    peakRate,
    batches: planSteps(among, settings.promptsPerStep, length, `${settings.seed}/${kind}`),
  });
  if (stage === "sft") {
    const unlabelled = items.find(({ turns }) => turns.length === 0);
    if (unlabelled) throw new InputError(`${unlabelled.source}: SFT needs an assistant message to learn.`);
    return [phase("sft", items, { epochs: epochs ?? defaults.sft.epochs, steps }, learningRate ?? defaults.sft.rate)];
  }
  const grpo = phase(
    "grpo",
    items,
    { epochs: epochs ?? defaults.grpo.epochs, steps },
    learningRate ?? defaults.grpo.rate,
  );
  const labelled = items.filter(({ question }) => question.completion);
  if (settings.adapter !== undefined || labelled.length === 0) return [grpo];
  const coldStart = { epochs: settings.coldStartEpochs ?? defaults.sft.epochs, steps: settings.coldStartSteps };
  return [phase("sft", labelled, coldStart, settings.coldStartLearningRate ?? defaults.sft.rate), grpo];
}

function enoughTokens(items: Item[]): number {
  const longest = items.reduce((most, { question }) => Math.max(most, question.completion?.length ?? 0), 0);
  return longest > 0 ? Math.ceil(1.5 * longest) : 512;
}

function requireRoom({ id, processor: { maxPositions } }: Model, items: Item[], maxTokens: number): void {
  const cramped = items.find(({ question }) => question.tokens.length + maxTokens > maxPositions);
  if (!cramped) return;
  throw new InputError(
    `${cramped.source}: ${cramped.question.tokens.length} prompt tokens and ${maxTokens} for a sample do not fit the ` +
      `${maxPositions} positions of ${id}. Lower maxTokens or maxPixels.`,
  );
}
