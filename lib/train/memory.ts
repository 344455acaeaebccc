/** A run's memory: planned before the first step from its longest examples, and capped if the user names a size. */
import { sum } from "../engine/cost.ts";
import { memoryOf } from "../engine/device.ts";
import { call } from "../engine/engine.ts";
import { describeUpdate, GiB, gibibytes, overheadBytes, type Plan, Planner } from "../engine/plan.ts";
import type { Adapter } from "../models/adapter.ts";
import type { Model } from "../models/model.ts";
import type { TrainSettings } from "./settings.ts";
import type { Item } from "./task.ts";

/** Throws if the run cannot fit. */
export function planRun(
  { model, layers, adaptsTower }: Adapter,
  items: Item[],
  settings: TrainSettings & { maxTokens: number },
): Planner {
  const generates = settings.stage === "grpo";
  const most = (measure: (item: Item) => number) =>
    items.reduce((longest, item) => Math.max(longest, measure(item)), 1);
  const label = most(({ turns }) => Math.max(0, ...turns.map(({ completion }) => completion.length)));
  const work = model.workload({
    promptTokens: most(({ question }) => question.tokens.length),
    completionTokens: generates ? settings.maxTokens : label,
    prompts: Math.min(settings.promptsPerStep, items.length),
    samples: generates ? settings.groupSize : most(({ turns }) => turns.length),
    pages: new Set(items.flatMap(({ question }) => question.pictures.map(({ digest }) => digest))).size,
    generates,
    training: {
      rank: sum(layers.map(({ rank }) => rank)) / layers.length,
      adaptsTower,
      reference: generates && settings.klWeight > 0,
    },
  });
  const budget = Math.min(memoryOf(model.settings.device), (settings.memory ?? Number.POSITIVE_INFINITY) * GiB);
  const planner = new Planner(work, budget, {
    tokens: settings.microBatchTokens,
    checkpointing: settings.checkpointing,
  });
  planner.requireRoom();
  return planner;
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
