/** Finds, in labels alone, each page's columns of values and what each field does with one. */
import type { Example } from "../examples.ts";
import type { Step } from "../operators.ts";
import type { Field } from "../trace.ts";
import { keyOf, numbersIn, overlap } from "../values.ts";
import { applyPick, type Column, picksAround, picksOf } from "./pick.ts";
import { type WorkingName, work, workings } from "./workings.ts";

/** An example's column, and how its field picks from it on every page where that can be seen. */
export interface Explained extends Column {
  field: Field;
  plan: string;
  /** Known if all its labels follow one. The field can then be asked of other pages. */
  working?: WorkingName;
}

export const pageOf = ({ images, page }: Example) => JSON.stringify([images, page]);
export const fieldOf = ({ field }: Pick<Example, "field">) => JSON.stringify(field);

/** The column and field of each example that has both. A label's own `column` and `pick` are taken as they are. */
export function discoverColumns(examples: Example[]): Map<Example, Explained> {
  const byField = [...Map.groupBy(examples, fieldOf).values()].map((labels) => ({
    labels,
    working: workingOf(labels),
  }));
  const pages = Map.groupBy(examples, pageOf);
  const isPart = (example: Example) =>
    pages.get(pageOf(example))?.some(({ evidence }) => isStrictPart(example.evidence, evidence));
  const wholes = new Set(
    byField.flatMap(({ labels, working }) =>
      working && workings[working].ofWhole && !labels.some(isPart) ? labels : [],
    ),
  );
  const columnsOn = (page: Example[] = []) =>
    page.flatMap((each) => (each.column ? [each.column.values] : wholes.has(each) ? [each.evidence] : []));

  const found = new Map<Example, Explained>();
  for (const { labels, working } of byField) {
    const seen = labels.flatMap((example) => {
      const own = example.column?.values ?? (wholes.has(example) ? example.evidence : undefined);
      const values = own ?? mostLike(example.evidence, columnsOn(pages.get(pageOf(example))));
      return values ? { example, values } : [];
    });
    const pick = onlyPick(seen, working !== undefined);
    for (const { example, values } of seen) {
      const chosen = example.column?.pick ?? (wholes.has(example) ? "all" : pick);
      if (chosen) found.set(example, { values, field: example.field, plan: example.plan, pick: chosen, working });
    }
  }
  return found;
}

function isStrictPart(some: string[], all: string[]): boolean {
  return some.length < all.length && overlap(some, all) === some.length;
}

/** One shared value may be chance, as when a total equals a line. */
function mostLike(evidence: string[], columns: string[][]): string[] | undefined {
  const sharing = columns.filter((values) => overlap(evidence, values) > 1);
  return sharing.toSorted((a, b) => overlap(evidence, b) - overlap(evidence, a))[0];
}

function workingOf(labels: Example[]): WorkingName | undefined {
  const shape = (steps: Step[] = []) => JSON.stringify(steps.map(({ op, args }) => [op, args.map(keyOf)]));
  const follows = (name: WorkingName) =>
    labels.every(({ evidence, steps }) => steps.length > 0 && shape(work(name, evidence)?.steps) === shape(steps));
  return (Object.keys(workings) as WorkingName[]).find(follows);
}

/**
 * The one pick that gives every label's evidence. A bound that the description names is believed before a place or a
 * size. Unless `exact`, the evidence may end with one value from elsewhere, such as a total.
 */
function onlyPick(seen: { example: Example; values: string[] }[], exact: boolean): string | undefined {
  const [first] = seen;
  if (!first) return undefined;
  const fits = (pick: string) =>
    seen.every(({ example: { evidence }, values }) => {
      const picked = applyPick({ values, pick }) ?? [];
      const isStart = picked.every((value, place) => keyOf(value) === keyOf(evidence[place] ?? ""));
      return isStart && picked.length > 1 && evidence.length - picked.length <= (exact ? 0 : 1);
    });
  const count = overlap(first.example.evidence, first.values);
  const tiers = [numbersIn(first.example.field.description).flatMap(picksAround), ["all"], picksOf(count)];
  const best = tiers.map((picks) => picks.filter(fits)).find((picks) => picks.length > 0);
  return best?.length === 1 ? best[0] : undefined;
}
