/** What a step reports, and how the reports of several processes become one. */
import { sum } from "../numbers.ts";

export interface StepMetrics {
  loss: number;
  /** The tokens, completions or pairs that the loss is a mean over. */
  count: number;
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
  /** DPO's implied reward for the chosen side, less that for the rejected, and the share of pairs where it is above 0. */
  margin?: number;
  preferred?: number;
}

const means = ["reward", "length", "truncated", "flatGroups", "logprobGap", "margin", "preferred"] as const;

/** Means are weighted by each process's examples, and times are the slowest one's. */
export function combine(shares: { metrics: StepMetrics; examples: number }[]): StepMetrics {
  const [first, ...others] = shares.filter(({ examples }) => examples > 0).map(({ metrics }) => metrics) as [
    StepMetrics,
    ...StepMetrics[],
  ];
  if (others.length === 0) return first;
  const all = [first, ...others];
  const average = (pick: (metrics: StepMetrics) => number | undefined) => {
    const some = shares.filter(({ metrics, examples }) => examples > 0 && pick(metrics) !== undefined);
    const weights = sum(some.map(({ examples }) => examples));
    return weights > 0
      ? sum(some.map(({ metrics, examples }) => examples * (pick(metrics) ?? 0))) / weights
      : undefined;
  };
  const count = sum(all.map((each) => each.count));
  const parts = [...new Set(all.flatMap(({ rewardParts = {} }) => Object.keys(rewardParts)))];
  const slowest = (phase: string) => Math.max(...all.map(({ seconds }) => seconds[phase] ?? 0));
  return {
    ...first,
    ...Object.fromEntries(means.map((name) => [name, average((each) => each[name])])),
    count,
    loss: sum(all.map((each) => each.loss * each.count)) / Math.max(count, 1),
    tokens: sum(all.map(({ tokens }) => tokens)),
    rewardParts:
      first.rewardParts &&
      Object.fromEntries(parts.map((name) => [name, average((each) => each.rewardParts?.[name]) ?? 0])),
    seconds: Object.fromEntries(Object.keys(first.seconds).map((phase) => [phase, slowest(phase)])),
  };
}

export class Clock {
  readonly seconds: Record<string, number> = {};

  async time<T>(name: string, work: () => Promise<T>): Promise<T> {
    const start = performance.now();
    const result = await work();
    this.seconds[name] = Math.round(performance.now() - start) / 1000;
    return result;
  }
}
