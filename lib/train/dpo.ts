/** A step of DPO: prefer each chosen continuation to its rejected one, by more than the starting adapter does. */

import type { Group, Pair } from "../engine/native.ts";
import { plainSoftmax } from "../models/sample.ts";
import { mean, sum } from "../numbers.ts";
import type { Item } from "./items.ts";
import { Clock, type StepMetrics } from "./metrics.ts";
import { groupsOf } from "./sft.ts";
import { type StepContext, scoreReference, update } from "./update.ts";

/** An example's turns, as places among the step's groups. */
type Sides = Omit<Pair, "reference"> & { index: number };

export async function dpoStep(batch: Item[], context: StepContext): Promise<StepMetrics> {
  const { beta } = context.settings;
  const clock = new Clock();
  const turns = batch.flatMap((item) => [...item.turns, ...item.rejected]);
  const groups = await clock.time("vision", () => groupsOf(turns, context));
  let next = 0;
  const sides = batch.map(({ index, turns: chosen, rejected }) => ({
    index,
    chosen: chosen.map(() => next++),
    rejected: rejected.map(() => next++),
  }));
  const margins = await clock.time("reference", () => referenceMargins(groups, sides, context));
  const pairs = sides.map((each) => ({ ...each, reference: margins[each.index] ?? 0 }));
  const { logprobs, ...updated } = await clock.time("update", () =>
    update(groups, { kind: "dpo", beta, pairs }, context, context.step + 1),
  );
  const gains = pairs.map((pair) => beta * (marginOf(pair, logprobs) - pair.reference));
  return {
    ...updated,
    margin: mean(gains),
    preferred: mean(gains.map((gain) => Number(gain > 0))),
    seconds: clock.seconds,
  };
}

/** A pair is scored at its first step, by whichever process has it, and all of them keep the result. */
async function referenceMargins(groups: Group[], sides: Sides[], context: StepContext): Promise<Float32Array> {
  const { referenceMargins: known = new Float32Array(), team } = context;
  const unknown = sides.filter(({ index }) => Number.isNaN(known[index] ?? Number.NaN));
  const places = unknown.flatMap(({ chosen, rejected }) => [...chosen, ...rejected]);
  const scored = await scoreReference(
    places.flatMap((place) => groups[place] ?? []),
    plainSoftmax,
    context,
  );
  const logprobs: number[][] = [];
  for (const [order, place] of places.entries()) logprobs[place] = scored[order] ?? [];
  const found = await team.gather(unknown.map((each) => ({ index: each.index, margin: marginOf(each, logprobs) })));
  for (const { index, margin } of found.flat()) known[index] = margin;
  return known;
}

function marginOf({ chosen, rejected }: Sides, logprobs: number[][]): number {
  const total = (side: number[]) => sum(side.flatMap((place) => logprobs[place] ?? []));
  return total(chosen) - total(rejected);
}
