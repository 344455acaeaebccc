/** What every stage's step shares: looking at pictures, and turning a loss into an updated adapter. */
import { call } from "../engine/engine.ts";
import type { Distribution, Group, Loss, Prompt } from "../engine/native.ts";
import { describeUpdate, type Planner, type UpdateChoice } from "../engine/plan.ts";
import type { Adapter } from "../models/adapter.ts";
import type { Prepared } from "../models/model.ts";
import type { Reporting } from "../progress.ts";
import type { TrainSettings } from "./settings.ts";
import type { Task } from "./task.ts";
import type { Team } from "./team.ts";

export interface StepContext extends Reporting {
  planner: Planner;
  team: Team;
  adapter: Adapter;
  /** The frozen starting adapter, for KL and for DPO. */
  reference?: Adapter;
  /** By example: the reference's margin for a pair, or NaN until it has been scored. */
  referenceMargins?: Float32Array;
  task: Task;
  settings: TrainSettings & { maxTokens: number };
  /** Within the phase, from 0. */
  step: number;
  learningRate: number;
  /** Called just before the adapter first changes. From then on, the step runs to its end. */
  onUpdate?(): void;
}

/** Loads the prompts' pictures. A frozen tower sees the new ones here, so that its time shows apart. */
export async function look<P extends Prepared>(
  prepared: P[],
  { adapter, signal }: StepContext,
): Promise<(P & Prompt)[]> {
  const prompts = await adapter.model.load(prepared, { adapter });
  if (!adapter.adaptsTower) await call("encodeImages", { images: prompts.flatMap(({ images }) => images) }, signal);
  return prompts;
}

/** `number` counts the phase's updates, from 1. */
export async function update(groups: Group[], loss: Loss, context: StepContext, number: number) {
  const { adapter, settings, planner, team, learningRate, signal, onProgress } = context;
  const dropout = loss.kind === "sft" ? settings.loraDropout : 0;
  const lesson = { model: adapter.model.handle, adapter: adapter.handle, groups, loss };
  // A backward pass starts from a zero gradient, so a retry gives the same one.
  const { rows, ...scored } = await planner.update.run(
    (choice) => call("backpropagate", { ...lesson, batching: batchingOf(choice, context, dropout) }, signal),
    (choice) => onProgress?.({ note: `Out of memory. Going on in ${describeUpdate(choice)}.` }),
  );
  await team.averageGradient(adapter, scored.count);
  context.onUpdate?.();
  const { weightDecay, maxGradientNorm } = settings;
  const step = { number, learningRate, weightDecay, maxGradientNorm, beta1: 0.9, beta2: 0.999, epsilon: 1e-8 };
  return { ...scored, gradientNorm: await call("step", { adapter: adapter.handle, step }), tokens: rows };
}

/** Each rollout's log-probabilities under the frozen reference. */
export async function scoreReference(
  groups: Group[],
  distribution: Distribution,
  context: StepContext,
): Promise<number[][]> {
  const { adapter, reference, planner, signal } = context;
  const scoring = { ...adapter.model.policy({ adapter: reference }), groups, distribution };
  return (await call("score", { ...scoring, batching: batchingOf(planner.update.choice, context, 0) }, signal))
    .logprobs;
}

function batchingOf(
  { tokens, checkpointing, stretch }: UpdateChoice,
  { settings, step }: StepContext,
  dropout: number,
) {
  return { tokens, checkpointing, stretch, dropout, dropoutKey: [settings.seed, step] };
}
