/** DocMIDE's four rule-based rewards, which compare a completion with its label. */
import { holds, type OperatorName, operators, type Step } from "./operators.ts";
import { type ParsedTrace, type Part, parseTrace, type Trace } from "./trace.ts";
import { Bag, equal, keyOf, overlap } from "./values.ts";

export const rewardWeights = { format: 0.25, grounding: 1, steps: 0.75, answer: 2.5 } as const;

export type RewardPart = keyof typeof rewardWeights;

/** Each part is from 0 to 1, and `reward` is their weighted sum. */
export type Scores = Record<RewardPart | "reward", number>;

export function scoreCompletion(label: Trace, completion: string): Scores {
  const output = parseTrace(completion);
  const parts = {
    format: formatReward(label, output),
    grounding: groundingReward(label, output),
    steps: stepsReward(label.steps, output.steps),
    answer: Number(output.answer !== undefined && equal(output.answer, label.answer)),
  };
  const names = Object.keys(rewardWeights) as RewardPart[];
  return { ...parts, reward: names.reduce((sum, name) => sum + rewardWeights[name] * parts[name], 0) };
}

function formatReward(label: Trace, output: ParsedTrace): number {
  const order: Part[] = ["plan", "evidence", "steps", "answer"];
  const wanted = order.filter((part) => typeof label[part] === "string" || label[part].length > 0);
  return longestCommonSubsequence(wanted, output.parts) / wanted.length;
}

/** Equation 1 of the paper, with utility capped at 1. */
function groundingReward(label: Trace, { evidence, steps }: ParsedTrace): number {
  if (label.evidence.length === 0) return isEmpty(evidence);
  if (evidence.length === 0) return 0;
  const found = overlap(label.evidence, evidence);
  const operands = steps.flatMap((step) => step.args);
  const used = overlap(evidence, operands);
  const utility = label.steps.length === 0 ? isEmpty(steps) : Math.min(1, used / label.evidence.length);
  return (found / evidence.length + found / label.evidence.length + utility) / 3;
}

function stepsReward(label: Step[], output: Step[]): number {
  if (label.length === 0) return isEmpty(output);
  // The label's steps all hold, so a step with a wrong result matches none of them.
  const inOrder = longestCommonSubsequence(label.map(keyOfStep), output.map(keyOfStep));
  const chain = chainOf(label);
  return Math.max(inOrder, chain ? accumulated(chain, output) : 0) / label.length;
}

function keyOfStep({ op, args, result }: Step): string {
  const operands = args.map(keyOf);
  return JSON.stringify([op, operators[op].commutative ? operands.sort() : operands, keyOf(result)]);
}

/** Values that one associative operator combines, and that can therefore be taken in any order. */
interface Chain {
  op: OperatorName;
  values: string[];
}

function chainOf([first, ...rest]: Step[]): Chain | undefined {
  if (!first || !operators[first.op].associative) return undefined;
  const values = [...first.args];
  let total = first.result;
  for (const step of rest) {
    const value = step.op === first.op ? otherOperand(step, total) : undefined;
    if (value === undefined) return undefined;
    values.push(value);
    total = step.result;
  }
  return { op: first.op, values };
}

/** Counts a right step on two of the values, then each right step on the running result and one unused value. */
function accumulated({ op, values }: Chain, steps: Step[]): number {
  const unused = new Bag(values);
  let total: string | undefined;
  let count = 0;
  for (const step of steps) {
    if (step.op !== op || !holds(step)) continue;
    const fresh = total === undefined ? step.args : [otherOperand(step, total)];
    if (!fresh.every((value) => value !== undefined) || !unused.take(...fresh)) continue;
    total = step.result;
    count++;
  }
  return count;
}

function otherOperand({ args }: Step, operand: string): string | undefined {
  const position = args.findIndex((arg) => equal(arg, operand));
  return position < 0 ? undefined : args[1 - position];
}

function isEmpty(items: unknown[]): number {
  return Number(items.length === 0);
}

function longestCommonSubsequence(a: string[], b: string[]): number {
  const lengths = new Array<number>(a.length + 1).fill(0); // for each prefix of a, against the part of b seen so far
  for (const item of b) {
    let diagonal = 0;
    for (let i = 1; i <= a.length; i++) {
      const above = lengths[i] ?? 0;
      lengths[i] = a[i - 1] === item ? diagonal + 1 : Math.max(above, lengths[i - 1] ?? 0);
      diagonal = above;
    }
  }
  return lengths[a.length] ?? 0;
}
