/** More from each label: a data set's own fields, asked of pages that were labelled for other fields. */
import type { Example } from "../examples.ts";
import type { Random } from "../synth/random.ts";
import { keyOf } from "../values.ts";
import { discoverColumns, type Explained, fieldOf, pageOf } from "./discover.ts";
import { labelOn } from "./workings.ts";

export class LabelledColumns<E extends Example> {
  readonly #explained: Map<Example, Explained>;
  /** The examples of each column. */
  readonly #columns: E[][];
  /** For each field, those that have shared a column with it on some page, and so speak of the same things. */
  readonly #companions = new Map<string, Map<string, Explained>>();

  constructor(private readonly examples: E[]) {
    this.#explained = discoverColumns(examples);
    const known = examples.filter((example) => this.#explained.has(example));
    const columnOf = (example: E) => `${pageOf(example)} ${this.#explained.get(example)?.values.map(keyOf)}`;
    this.#columns = [...Map.groupBy(known, columnOf).values()];
    for (const fields of this.#columns.map((column) => column.flatMap((each) => this.#explained.get(each) ?? []))) {
      for (const field of fields) {
        const companions = this.#companions.getOrInsert(fieldOf(field), new Map());
        for (const other of fields) companions.set(fieldOf(other), other);
      }
    }
  }

  get count(): number {
    return this.#columns.length;
  }

  /**
   * The examples, with their columns. Those in `unknown` lie on a page where some field picks from a column that no
   * label shows in full: their traces would teach a model to skip the column.
   */
  labelled(): { known: E[]; unknown: E[] } {
    const kinds = new Set([...this.#explained.values()].map(kindOf));
    const needsColumn = (example: E) => !this.#explained.has(example) && kinds.has(kindOf(example));
    const lacking = new Set(this.examples.filter(needsColumn).map(pageOf));
    const isUnknown = (example: E) =>
      lacking.has(pageOf(example)) && !this.#explained.has(example) && example.evidence.length > 1;
    const known = this.examples
      .filter((example) => !isUnknown(example))
      .map((example) => {
        const found = this.#explained.get(example);
        return found ? { ...example, column: { values: found.values, pick: found.pick } } : example;
      });
    return { known, unknown: this.examples.filter(isUnknown) };
  }

  /** Up to `count` times as many further fields as there are columns, spread evenly over the kinds of field. */
  derive(count: number, random: Random): E[] {
    const possible = this.#columns.flatMap((own) => {
      const [example] = own as [E];
      const { values = [] } = this.#explained.get(example) ?? {};
      const others = new Map(own.flatMap((each) => [...(this.#companions.get(fieldOf(each)) ?? [])]));
      for (const each of own) others.delete(fieldOf(each));
      return [...others.values()].flatMap(({ field, plan, pick, working }) => {
        const label = working && labelOn({ values, pick }, working);
        return label ? { ...example, field, plan, formula: undefined, ...label } : [];
      });
    });
    return random.spread(possible, kindOf).slice(0, count * this.count);
  }
}

/** Fields that differ only in a number, such as a bound, are of one kind. */
function kindOf({ field }: Pick<Example, "field">): string {
  return field.description.replace(/\d+/g, "0");
}
