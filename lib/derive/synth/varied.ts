/** A page of any kind, with a few of its fields. */
import { traceOf } from "../label.ts";
import { equal } from "../values.ts";
import { kinds } from "./kinds.ts";
import type { Page } from "./page.ts";
import type { Random } from "./random.ts";
import { Writer } from "./writer.ts";

/** Everything that a page prints, word by word. */
export function wordsOn({ blocks, stamp = "" }: Page): string[] {
  const texts = blocks.flatMap((block) => ("rows" in block ? block.rows.flat() : block.options));
  return [...texts, stamp].flatMap((text) => text.split(/[ %]/));
}

/** No amount that is derived is also printed, so none can be had by copying. A count may equal a printed number by chance. */
export function inventVaried(random: Random, heldOut: boolean, fields = 5) {
  const writer = new Writer(random, heldOut);
  const page = random.pick(kinds)(writer);
  const printed = wordsOn(page);
  const fair = writer.labels
    .map((label) => ({
      field: label.field,
      kind: label.kind,
      synthetic: true,
      ...traceOf(label),
      isAbsent: label.answer === null,
    }))
    .filter(
      ({ kind, steps, answer }) =>
        kind === "count" || steps.length === 0 || !printed.some((word) => equal(word, answer)),
    )
    .map(({ isAbsent, ...label }) => ({ ...label, answer: isAbsent ? null : label.answer }));
  return { page, labels: random.sample(fair, fields) };
}
