/** A step of GRPO: sample a group for each example, reward the samples, and move towards the better ones. */
import type { Group, Loss, Rollout } from "../engine/native.ts";
import { InputError, messageOf } from "../errors.ts";
import { type Completion, distributionOf, sample } from "../models/sample.ts";
import { mean } from "../numbers.ts";
import type { Item } from "./items.ts";
import { Clock, type StepMetrics } from "./metrics.ts";
import { checkReward, type Task } from "./task.ts";
import { look, type StepContext, scoreReference, update } from "./update.ts";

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
  const { logprobs, ...updated } = await clock.time("update", () => grpoUpdates(groups, context));

  const rollouts = groups.flatMap((group) => group.rollouts);
  const gaps = rollouts.flatMap((rollout, i) =>
    (logprobs[i] ?? []).map((value, t) => Math.abs(value - (rollout.logprobs[t] ?? 0))),
  );
  const partNames = new Set(rollouts.flatMap(({ parts }) => Object.keys(parts)));
  return {
    ...updated,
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

async function rewarded(completion: Completion, { example, source }: Item, task: Task) {
  try {
    const result = await task.reward?.(completion.text, example);
    const { reward, ...parts } = typeof result === "object" && result !== null ? result : { reward: result };
    return { ...completion, reward: checkReward(reward), parts: parts as Record<string, number> };
  } catch (error) {
    throw new InputError(`${source}: the reward function failed: ${messageOf(error)}`, { cause: error });
  }
}

/** Returns the first update's results, which describe the policy that was sampled. */
async function grpoUpdates(sampled: Group[], context: StepContext) {
  const { adapter, reference, settings, step } = context;
  const distribution = distributionOf(adapter.model, settings);
  const loss: Loss = { ...settings, kind: "grpo", distribution };
  let groups = reference
    ? withLogprobs(sampled, "reference", await scoreReference(sampled, distribution, context))
    : sampled;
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
