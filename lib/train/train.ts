/** Sets up a run from a task and its settings, and hands it to the training loop. */
import { createHash } from "node:crypto";
import { join, resolve } from "node:path";
import type { z } from "zod";
import { chooseDevice, defaultModel } from "../engine/device.ts";
import { InputError } from "../errors.ts";
import { Adapter } from "../models/adapter.ts";
import { fingerprintOf } from "../models/fingerprint.ts";
import { loadModel, type Model } from "../models/model.ts";
import { sum } from "../numbers.ts";
import type { Reporting } from "../progress.ts";
import { parse } from "../validate.ts";
import { type Entry, Items } from "./items.ts";
import { type Phase, TrainingLoop } from "./loop.ts";
import { describePlan, limitMemory, planRun } from "./memory.ts";
import { adapterIn, bestIn, bestOf, type Check, changesOf, RunFolder } from "./run-folder.ts";
import { planSteps } from "./schedule.ts";
import { defaultMaxPixels, incidentalSettings, lengthsOf, type TrainSettings, trainSettings } from "./settings.ts";
import type { Task, TrainingExample } from "./task.ts";
import { Team } from "./team.ts";

export type TrainOptions = z.input<typeof trainSettings> & Reporting;

export interface TrainResult {
  /** The run's folder, and the adapter's within it. */
  out: string;
  adapter: string;
  steps: number;
  /** On held-out data, where the task has some. */
  accuracy?: { before: number; afterColdStart?: number; after: number };
  /** With `evalSteps`: the most accurate adapter that was measured, and when. */
  best?: Check & { adapter: string };
}

/** Calling it again with the same task and settings resumes the run, or returns its result if it has finished. */
export async function trainTask<Example extends TrainingExample>(
  task: Task<Example>,
  { signal: given, onProgress, ...options }: TrainOptions,
): Promise<TrainResult> {
  const settings = parse(trainSettings, options, "train");
  if (settings.stage === "grpo" && !task.reward) throw new InputError("GRPO needs a reward function.");
  if (settings.evalSteps && !task.evaluate) throw new InputError("evalSteps needs held-out data to evaluate on.");
  await using team = await Team.join(settings.device, given);
  const out = resolve(settings.out ?? join("runs", settings.stage));
  await using folder = team.leads ? await RunFolder.open(out, given) : undefined;
  const reporting = { signal: folder?.lock.signal ?? given, onProgress };

  const stored = await team.broadcast(await folder?.storedSettings());
  await using model = await loadBase({ ...settings, device: team.place.device ?? settings.device }, stored, reporting);
  await using adapter = await adapterToTrain(model, settings);
  const items = new Items(adapter, task, settings.maskAssisted);
  const survey = await items.survey(reporting);
  const phases = planPhases(survey.entries, settings);
  const resolved = { ...settings, maxTokens: settings.maxTokens ?? enoughTokens(survey.entries) };
  if (settings.stage === "grpo") requireRoom(model, survey.entries, resolved.maxTokens);
  const planner = planRun(adapter, survey, resolved, team);
  onProgress?.({ note: describePlan(planner.plan) });
  await using _ = await limitMemory(model, settings.memory);

  const record = {
    ...resolved,
    ...(await describeStart(adapter, settings)),
    examples: survey.digest,
    assisted: task.assistant !== undefined,
    phases: phases.map(({ stage, batches, peakRate }) => ({ stage, steps: batches.length, peakRate })),
  };
  // The digests say whether the model and the adapter are the same, wherever they now lie.
  const mayDiffer = [...incidentalSettings, "model", "adapter"];
  const differences = changesOf(await team.broadcast(record), record, mayDiffer);
  if (differences)
    throw new InputError(`Process ${team.place.rank} was given another run than process 0: ${differences}.`);
  const checkpoint = await team.broadcast(await folder?.begin(record, mayDiffer));
  await using loop = new TrainingLoop({
    adapter,
    task,
    items,
    phases,
    folder,
    team,
    planner,
    settings: resolved,
    ...reporting,
  });
  const { accuracies, checks } = await loop.run(checkpoint);

  const [before, after] = [accuracies[0], accuracies.at(-1)];
  const afterColdStart = phases.length > 1 ? accuracies[1] : undefined;
  const best = settings.evalSteps ? bestOf(checks) : undefined;
  return {
    out,
    adapter: adapterIn(out),
    steps: sum(phases.map(({ batches }) => batches.length)),
    accuracy: before === undefined || after === undefined ? undefined : { before, afterColdStart, after },
    ...(best && { best: { ...best, adapter: bestIn(out) } }),
  };
}

/** A run stays on the commit that it started from, whatever the hub has since published. */
function loadBase(
  settings: TrainSettings,
  stored: Record<string, unknown> | undefined,
  reporting: Reporting,
): Promise<Model> {
  const { model, adapter, device, dtype, maxPixels, seed } = settings;
  const resumes = (model ?? defaultModel(chooseDevice(device))) === stored?.model;
  const revision = settings.revision ?? (resumes ? (stored?.revision as string | undefined) : undefined);
  return loadModel({ model, revision, adapter, device, dtype, maxPixels, seed, ...reporting });
}

async function adapterToTrain(model: Model, settings: TrainSettings): Promise<Adapter> {
  model.adapter ??= await Adapter.create(model, { ...settings, vision: settings.loraVision });
  if (settings.loraVision && !model.adapter.adaptsTower) {
    throw new InputError(`loraVision needs a new adapter: ${settings.adapter} does not change the vision tower.`);
  }
  const maxPixels = settings.maxPixels ?? model.adapter.maxPixels ?? defaultMaxPixels;
  return Object.assign(model.adapter, { maxPixels, dropout: settings.loraDropout });
}

async function describeStart(adapter: Adapter, settings: TrainSettings) {
  const { id, revision, tensors } = adapter.model.checkpoint;
  const given = settings.adapter === undefined ? undefined : await adapter.read("weights");
  return {
    ...adapter.model.settings,
    model: id,
    revision,
    maxPixels: adapter.maxPixels,
    weights: await fingerprintOf(tensors),
    startingAdapter: given ? createHash("sha256").update(given).digest("hex") : null,
  };
}

/** A cold start takes the examples that have labels, and is left out if none has. */
function planPhases(entries: Entry[], settings: TrainSettings): Phase[] {
  const phases = lengthsOf(settings).map(({ stage, peakRate, ...length }) => {
    const isColdStart = stage !== settings.stage;
    const among = entries.filter(({ only, has }) => (only?.stage ?? stage) === stage && (!isColdStart || has.label));
    const unlabelled = among.find(({ has }) => !{ sft: has.turns, grpo: true, dpo: has.turns && has.rejected }[stage]);
    const needs =
      stage === "sft"
        ? "SFT needs an assistant message to learn"
        : "DPO needs a chosen and a rejected assistant message";
    if (unlabelled) throw new InputError(`${unlabelled.source}: ${needs}.`);
    const batches = planSteps(among, settings.promptsPerStep, length, `${settings.seed}/${stage}`);
    if (batches.length === 0 && !isColdStart) throw new InputError(`No example is meant for ${stage}.`);
    return { stage, batches, peakRate };
  });
  return phases.filter(({ batches }) => batches.length > 0);
}

function enoughTokens(entries: Entry[]): number {
  const longest = entries.reduce((most, { tokens }) => Math.max(most, tokens.label), 0);
  return longest > 0 ? Math.ceil(1.5 * longest) : 512;
}

function requireRoom({ id, processor: { maxPositions } }: Model, entries: Entry[], maxTokens: number): void {
  const cramped = entries.find(({ tokens }) => tokens.question + maxTokens > maxPositions);
  if (!cramped) return;
  throw new InputError(
    `${cramped.source}: ${cramped.tokens.question} prompt tokens and ${maxTokens} for a sample do not fit the ` +
      `${maxPositions} positions of ${id}. Lower maxTokens or maxPixels.`,
  );
}
