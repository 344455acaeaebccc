/** A run's memory: planned before the first step from its longest examples, and capped if the user names a size. */

import { memoryOf } from "../engine/device.ts";
import { call } from "../engine/engine.ts";
import { describeUpdate, GiB, gibibytes, overheadBytes, type Plan, Planner } from "../engine/plan.ts";
import type { Adapter } from "../models/adapter.ts";
import type { Model } from "../models/model.ts";
import { sum } from "../numbers.ts";
import type { Entry } from "./items.ts";
import { needsReference, type TrainSettings } from "./settings.ts";
import type { Team } from "./team.ts";

/** Throws if the run cannot fit. */
export function planRun(
  { model, layers, adaptsTower }: Adapter,
  { entries, pictures }: { entries: Entry[]; pictures: number },
  settings: TrainSettings & { maxTokens: number },
  { place }: Team,
): Planner {
  const { stage, maxTokens } = settings;
  const most = (measure: (tokens: Entry["tokens"]) => number) =>
    entries.reduce((longest, { tokens }) => Math.max(longest, measure(tokens)), 1);
  const promptTokens = most((tokens) => (stage === "grpo" ? tokens.question : tokens.opening));
  const work = model.workload({
    ...shapeOf(settings),
    promptTokens,
    completionTokens: stage === "grpo" ? maxTokens : most(({ longest, opening }) => longest - opening),
    pictureTokens: most(({ question, longest, label }) => (stage === "grpo" ? question : longest - label)),
    prompts: Math.ceil(Math.min(settings.promptsPerStep, entries.length) / place.size),
    pages: pictures,
    training: {
      rank: sum(layers.map(({ rank }) => rank)) / layers.length,
      adaptsTower,
      reference: needsReference(stage, settings),
    },
  });
  const { device } = model.settings;
  const available = memoryOf(device) / (device === "cpu" ? place.localSize : 1);
  const budget = Math.min(available, (settings.memory ?? Number.POSITIVE_INFINITY) * GiB);
  const planner = new Planner(work, budget, {
    tokens: settings.microBatchTokens,
    checkpointing: settings.checkpointing,
  });
  planner.requireRoom();
  return planner;
}

/** How many completions follow a prompt, and whether they are sampled. */
export function shapeOf({ stage, groupSize }: Pick<TrainSettings, "stage" | "groupSize">) {
  return { samples: { sft: 1, grpo: groupSize, dpo: 2 }[stage], generates: stage === "grpo" };
}

export function describePlan({ peak, budget, update }: Plan): string {
  return `Memory: up to ${gibibytes(peak)} of ${gibibytes(budget)}${update ? `, in ${describeUpdate(update)}` : ""}`;
}

/** Holds the process's tensors on the model's device to `memory` GiB, less the overhead, until it is disposed. */
export async function limitMemory(
  { settings: { device }, checkpoint: { spec } }: Model,
  memory?: number,
): Promise<AsyncDisposable | undefined> {
  if (memory === undefined) return undefined;
  await call("limitMemory", {
    device,
    bytes: Math.round(memory * GiB - overheadBytes({ onGpu: device !== "cpu", spec })),
  });
  return { [Symbol.asyncDispose]: () => call("limitMemory", { device }) };
}
