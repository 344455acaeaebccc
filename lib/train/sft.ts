/** A step of SFT: raise the likelihood of every labelled turn. */
import type { Group } from "../engine/native.ts";
import type { Item, Turn } from "./items.ts";
import { Clock, type StepMetrics } from "./metrics.ts";
import { look, type StepContext, update } from "./update.ts";

export async function sftStep(batch: Item[], context: StepContext): Promise<StepMetrics> {
  const clock = new Clock();
  const turns = batch.flatMap((item) => item.turns);
  const groups = await clock.time("vision", () => groupsOf(turns, context));
  const { logprobs, ...updated } = await clock.time("update", () =>
    update(groups, { kind: "sft" }, context, context.step + 1),
  );
  return { ...updated, seconds: clock.seconds };
}

/** A group of one for each turn. The engine finds what they share. */
export async function groupsOf(turns: Turn[], context: StepContext): Promise<Group[]> {
  const prompts = await look(turns, context);
  return prompts.map((prompt) => ({ prompt, rollouts: [{ tokens: prompt.completion, given: prompt.given }] }));
}
