/** Which examples each step sees, and at what rate it learns. Both follow from the settings alone. */
import { createHash } from "node:crypto";
import type { TrainSettings } from "./settings.ts";

interface Length {
  epochs: number;
  /** Overrides `epochs`. */
  steps?: number;
}

/** Each epoch shuffles the pages. A page's examples go into one step if they fit, so that the page is computed once. */
export function planSteps<Item extends { page: string; only?: { epoch?: number } }>(
  items: Item[],
  size: number,
  { epochs, steps }: Length,
  seed: string,
): Item[][] {
  const isIn = (epoch: number) => (item: Item) => (item.only?.epoch ?? epoch) === epoch;
  const batches: Item[][] = [];
  for (let epoch = 0; epoch < epochs || (batches.length > 0 && steps !== undefined); epoch++) {
    if (batches.length >= (steps ?? Number.POSITIVE_INFINITY)) break;
    const pages = Map.groupBy(items.filter(isIn(epoch % epochs)), ({ page }) => page);
    let batch: Item[] | undefined;
    for (const [place, page] of shuffled([...pages.values()], `${seed}/${epoch}`).entries()) {
      if (batch && batch.length + page.length > size) batch = undefined;
      for (const item of shuffled(page, `${seed}/${epoch}/${place}`)) {
        if (!batch || batch.length === size) {
          batch = [];
          batches.push(batch);
        }
        batch.push(item);
      }
    }
  }
  return batches.slice(0, steps);
}

function shuffled<T>(values: T[], seed: string): T[] {
  const rankOf = (index: number) => createHash("sha256").update(`${seed}/${index}`).digest().readUIntBE(0, 6);
  const ranked = values.map((value, index) => ({ value, rank: rankOf(index) }));
  return ranked.sort((a, b) => a.rank - b.rank).map(({ value }) => value);
}

/** The share of the peak rate at a step, counted from 0. It is never 0, so no step is wasted. */
export function rateFactor(
  step: number,
  steps: number,
  { warmup, decay }: Pick<TrainSettings, "warmup" | "decay">,
): number {
  const rising = Math.floor(warmup * steps);
  if (step < rising) return (step + 1) / (rising + 1);
  const spent = (step - rising) / (steps - rising);
  return { linear: 1 - spent, cosine: (1 + Math.cos(Math.PI * spent)) / 2, none: 1 }[decay];
}
