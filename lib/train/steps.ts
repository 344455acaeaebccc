/** One step of each stage: from a batch of examples to an updated adapter and a line of metrics. */
import { call } from "../engine/engine.ts";
import type { Group, Loss, Prompt, Rollout } from "../engine/native.ts";
import { describeUpdate, type Planner, type UpdateChoice } from "../engine/plan.ts";
import { InputError, messageOf } from "../errors.ts";
import type { Adapter } from "../models/adapter.ts";
import type { Prepared } from "../models/model.ts";
import { type Completion, distributionOf, sample } from "../models/sample.ts";
import type { Reporting } from "../progress.ts";
import type { TrainSettings } from "./settings.ts";
import type { Item, Task } from "./task.ts";

export interface StepMetrics {
  loss: number;
  gradientNorm: number;
  /** The distinct tokens that the backward pass computed. */
  tokens: number;
  seconds: Record<string, number>;
  reward?: number;
  rewardParts?: Record<string, number>;
  /** The mean number of tokens in a sample. */
  length?: number;
  /** The share of samples that ran out of tokens. */
  truncated?: number;
  /** The share of groups whose rewards were all equal. */
  flatGroups?: number;
  /** The mean absolute difference between the sampler's and the trainer's log-probabilities. */
  logprobGap?: number;
}

export interface StepContext extends Reporting {
  planner: Planner;
  adapter: Adapter;
  /** The KL term's frozen adapter. */
  reference?: Adapter;
  task: Task;
  settings: TrainSettings & { maxTokens: number };
  /** Within the phase, from 0. */
  step: number;
  learningRate: number;
  /** Called just before the adapter first changes. From then on, the step runs to its end. */
  onUpdate?(): void;
}

export async function sftStep(batch: Item[], context: StepContext): Promise<StepMetrics> {
  const clock = new Clock();
  const turns = await clock.time("vision", () =>
    look(
      batch.flatMap((item) => item.turns),
      context,
    ),
  );
  const groups = turns.map((prompt) => ({ prompt, rollouts: [{ tokens: prompt.completion, given: prompt.given }] }));
  const { loss, gradientNorm, rows } = await clock.time("update", () =>
    update(groups, { kind: "sft" }, context, context.step + 1),
  );
  return { loss, gradientNorm, tokens: rows, seconds: clock.seconds };
}

export async function grpoStep(batch: Item[], context: StepContext): Promise<StepMetrics> {
  const { adapter, settings, task, signal } = context;
  const { temperature, topK, topP, maxTokens, seed } = settings;
  const clock = new Clock();
  const prompts = await clock.time("vision", () =>
    look(
      batch.map((item) => ({ ...item.question, item })),
      context,
    ),
  );
  const requests = prompts.map((prompt) => ({
    prompt,
    key: [context.step, prompt.item.index],
    hints: prompt.completion ? [prompt.completion] : [],
  }));
  const options = {
    temperature,
    topK,
    topP,
    maxTokens,
    seed,
    adapter,
    signal,
    samples: settings.groupSize,
    assistant: task.assistant,
  };
  const completions = await clock.time("sample", () => sample(adapter.model, requests, options, context.planner));
  const groups = await clock.time("reward", () =>
    Promise.all(
      prompts.map(async (prompt, index) => ({
        prompt,
        rollouts: await Promise.all((completions[index] ?? []).map((each) => rewarded(each, prompt.item, task))),
      })),
    ),
  );
  const { logprobs, loss, gradientNorm, rows } = await clock.time("update", () => grpoUpdates(groups, context));

  const rollouts = groups.flatMap((group) => group.rollouts);
  const gaps = rollouts.flatMap((rollout, i) =>
    (logprobs[i] ?? []).map((value, t) => Math.abs(value - (rollout.logprobs[t] ?? 0))),
  );
  const partNames = new Set(rollouts.flatMap(({ parts }) => Object.keys(parts)));
  return {
    loss,
    gradientNorm,
    tokens: rows,
    reward: mean(rollouts.map(({ reward }) => reward)),
    rewardParts: Object.fromEntries(
      [...partNames].map((name) => [name, mean(rollouts.flatMap(({ parts }) => parts[name] ?? []))]),
    ),
    length: mean(rollouts.map(({ tokens }) => tokens.length)),
    truncated: mean(rollouts.map(({ finish }) => Number(finish === "length"))),
    flatGroups: mean(groups.map((group) => Number(new Set(group.rollouts.map(({ reward }) => reward)).size === 1))),
    logprobGap: gaps.length > 0 ? mean(gaps) : undefined,
    seconds: clock.seconds,
  };
}

/** Loads the prompts' pictures. A frozen tower sees the new ones here, so that its time shows apart. */
async function look<P extends Prepared>(prepared: P[], { adapter, signal }: StepContext): Promise<(P & Prompt)[]> {
  const prompts = await adapter.model.load(prepared, { adapter });
  if (!adapter.adaptsTower) await call("encodeImages", { images: prompts.flatMap(({ images }) => images) }, signal);
  return prompts;
}

async function rewarded(completion: Completion, { index, source }: Item, task: Task) {
  const example = task.examples[index];
  try {
    const result = example && (await task.reward?.(completion.text, example));
    const { reward, ...parts } = typeof result === "object" && result !== null ? result : { reward: result };
    if (typeof reward !== "number" || !Number.isFinite(reward))
      throw new Error(`it gave ${reward}, not a finite number`);
    return { ...completion, reward, parts: parts as Record<string, number> };
  } catch (error) {
    throw new InputError(`${source}: the reward function failed: ${messageOf(error)}`, { cause: error });
  }
}

/** Returns the first update's results, which describe the policy that was sampled. */
async function grpoUpdates(sampled: Group[], context: StepContext) {
  const { adapter, reference, settings, step, signal } = context;
  const distribution = distributionOf(adapter.model, settings);
  const loss: Loss = { ...settings, kind: "grpo", distribution };
  let groups = sampled;
  if (reference) {
    const scoring = {
      ...adapter.model.policy({ adapter: reference }),
      groups,
      distribution,
      batching: batchingOf(context.planner.update.choice, context, 0),
    };
    groups = withLogprobs(groups, "reference", (await call("score", scoring, signal)).logprobs);
  }
  const updatesBefore = step * settings.updatesPerStep;
  const first = await update(groups, loss, context, updatesBefore + 1);
  groups = withLogprobs(groups, "old", first.logprobs);
  for (let i = 2; i <= settings.updatesPerStep; i++)
    await update(groups, loss, { ...context, signal: undefined }, updatesBefore + i);
  return first;
}

function withLogprobs(groups: Group[], key: keyof Rollout, logprobs: number[][]): Group[] {
  let index = 0;
  return groups.map(({ prompt, rollouts }) => ({
    prompt,
    rollouts: rollouts.map((each) => ({ ...each, [key]: logprobs[index++] })),
  }));
}

async function update(groups: Group[], loss: Loss, context: StepContext, number: number) {
  const { adapter, settings, planner, learningRate, signal, onProgress } = context;
  const dropout = loss.kind === "sft" ? settings.loraDropout : 0;
  const lesson = { model: adapter.model.handle, adapter: adapter.handle, groups, loss };
  // A backward pass starts from a zero gradient, so a retry gives the same one.
  const scored = await planner.update.run(
    (choice) => call("backpropagate", { ...lesson, batching: batchingOf(choice, context, dropout) }, signal),
    (choice) => onProgress?.({ note: `Out of memory. Going on in ${describeUpdate(choice)}.` }),
  );
  context.onUpdate?.();
  const { weightDecay, maxGradientNorm } = settings;
  const step = { number, learningRate, weightDecay, maxGradientNorm, beta1: 0.9, beta2: 0.999, epsilon: 1e-8 };
  return { ...scored, gradientNorm: await call("step", { adapter: adapter.handle, step }) };
}

function batchingOf({ tokens, checkpointing }: UpdateChoice, { settings, step }: StepContext, dropout: number) {
  return { tokens, checkpointing, dropout, dropoutKey: [settings.seed, step] };
}

function mean(values: number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

class Clock {
  readonly seconds: Record<string, number> = {};

  async time<T>(name: string, work: () => Promise<T>): Promise<T> {
    const start = performance.now();
    const result = await work();
    this.seconds[name] = Math.round(performance.now() - start) / 1000;
    return result;
  }
}
