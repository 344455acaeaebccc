/** The generators: each invents a page with its labels, and draws it when asked. */
import { traceOf } from "../label.ts";
import type { WithPages } from "../pages.ts";
import { draw } from "./draw.ts";
import { Random } from "./random.ts";
import { rewordDescription, rewordPage } from "./reword.ts";
import { inventSimple } from "./simple.ts";
import { drawSimple } from "./simple-draw.ts";
import { drawTill } from "./till/draw.ts";
import { inventTill } from "./till/invent.ts";
import { inventVaried } from "./varied.ts";

export const generators = {
  varied(random: Random, heldOut: boolean) {
    const { page, labels } = inventVaried(random, heldOut);
    return { labels, extension: "jpg", picture: () => draw(page, random, heldOut ? "test" : "train") };
  },
  till(random: Random, heldOut: boolean) {
    const { till, labels } = inventTill(random, heldOut);
    return { labels, extension: "jpg", picture: () => drawTill(till, random) };
  },
  simple(random: Random) {
    const { page, labels } = inventSimple(random);
    return { labels, extension: "png", picture: () => drawSimple(page, random) };
  },
};

/** A page of the training split, in more wordings and layouts than `synth` writes. */
function mixed(random: Random) {
  const { page, labels } = inventVaried(random, false, 6);
  const reworded = labels.map(({ field, ...label }) => ({
    ...label,
    field: { ...field, description: rewordDescription(field.description, random) },
  }));
  return { labels: reworded, picture: () => draw(rewordPage(page, random), random, "mixed") };
}

/** One page of the training split, in memory. No seed of `synth`'s gives the same page. */
export async function drawExamples(kind: "varied" | "till", seed: string): Promise<WithPages[]> {
  const source = `Synthetic page ${seed}`;
  const { labels, picture } = kind === "till" ? generators.till(new Random(source), false) : mixed(new Random(source));
  const pages = [await picture()];
  return labels.map((label) => ({
    ...label,
    ...traceOf(label),
    id: `${seed}-${label.field.key}`,
    images: [],
    pages,
    source,
  }));
}
