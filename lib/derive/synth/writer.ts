/** One page's author: its wording, its style of numbers, and the fields that any kind of page can be asked. */
import type { Label } from "../label.ts";
import type { Draft } from "./page.ts";
import type { Random } from "./random.ts";

/** The last wording is the test split's, and the others are the training split's. */
export type Wordings = readonly [string, string, ...string[]];
type Working = Partial<Pick<Label, "evidence" | "steps" | "formula" | "answer">> & { plan: string };

const months = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

export class Writer {
  readonly labels: Draft["labels"] = [];
  readonly #style: "plain" | "grouped" | "decimal comma";
  readonly #brackets: boolean;

  constructor(
    readonly random: Random,
    readonly heldOut: boolean,
  ) {
    this.#style = random.pick(["plain", "plain", "grouped", "grouped", "decimal comma"] as const);
    this.#brackets = random.chance(0.5);
  }

  say(...wordings: Wordings): string {
    return this.random.pick(this.heldOut ? wordings.slice(-1) : wordings.slice(0, -1));
  }

  money(cents: number): string {
    const [point, group] = { plain: [".", ""], grouped: [".", ","], "decimal comma": [",", "."] }[this.#style];
    const digits = (Math.abs(cents) / 100)
      .toFixed(2)
      .replace(/\.|\B(?=(\d{3})+\.)/g, (dot) => (dot ? point : group) ?? "");
    return cents >= 0 ? digits : this.#brackets ? `(${digits})` : `-${digits}`;
  }

  /** Prices are often round, and small ones are commoner than large. */
  cents(most: number): number {
    const step = this.random.pick([1, 5, 10, 50]);
    return step * this.random.integer(Math.ceil(40 / step), Math.ceil(most / this.random.pick([1, 2, 5]) / step));
  }

  /** Most lists are short, and a few have `most` rows. */
  rowCount(most: number): number {
    return this.random.integer(2, this.random.pick([4, 6, 6, 10, most]));
  }

  date(): string {
    const [day, month, year] = [
      this.random.integer(13, 28),
      this.random.integer(1, 12),
      this.random.integer(2019, 2026),
    ];
    const twoDigits = String(month).padStart(2, "0");
    return this.random.pick([
      `${day} ${months[month - 1]} ${year}`,
      `${day}/${twoDigits}/${year}`,
      `${year}-${twoDigits}-${day}`,
    ]);
  }

  code(): string {
    return this.random.pick(["", "", "A-", "INV", "R"]) + String(this.random.integer(1, 99_999)).padStart(6, "0");
  }

  ask(kind: string, key: string, descriptions: Wordings, working: Working): void {
    this.labels.push({
      kind,
      field: { key, description: this.say(...descriptions) },
      evidence: [],
      steps: [],
      ...working,
    });
  }

  /** A value that is printed on some pages and absent from others. Returns its row, if it has one. */
  optional(key: string, names: Wordings, value: string, chance = 0.6): [string, string][] {
    const [plan, name, printed] = [key.replaceAll("_", " "), this.say(...names), this.random.chance(chance)];
    const descriptions = [
      `The ${plan}, as printed.`,
      `The ${plan}.`,
      `What does the page give as its ${plan}?`,
    ] as const;
    this.ask(
      printed ? "printed" : "absent",
      key,
      descriptions,
      printed ? { plan, evidence: [value], answer: value } : { plan, answer: null },
    );
    return printed ? [[name, value]] : [];
  }

  stamp(): string | undefined {
    const word = this.random.pick(["PAID", "APPROVED", "RECEIVED", "VOID", "COPY", "OVERDUE"]);
    const stamped = this.random.chance(0.5);
    const descriptions = [
      "The word on the stamp.",
      "What the rubber stamp says.",
      "The text that has been stamped on the page.",
    ] as const;
    this.ask(
      "stamp",
      "stamp",
      descriptions,
      stamped ? { plan: "stamp", evidence: [word], answer: word } : { plan: "stamp", answer: null },
    );
    return stamped ? word : undefined;
  }

  /** The fields of any column of values. `noun` names one of them. */
  askAbout(noun: string, evidence: string[]): void {
    const key = noun.replaceAll(" ", "_");
    const over = (formula: string) => ({ plan: `${noun}s`, evidence, formula });
    this.ask(
      "sum",
      `${key}_sum`,
      [`The sum of all the ${noun}s.`, `Add up every ${noun}.`, `What the ${noun}s come to together.`],
      over("sum"),
    );
    this.ask(
      "count",
      `${key}_count`,
      [`The number of ${noun}s.`, `Count the ${noun}s.`, `How many ${noun}s are listed?`],
      over("count"),
    );
    if (evidence.length > 8) return;
    const ranges = [
      `The largest ${noun} minus the smallest.`,
      `The range of the ${noun}s.`,
      `How far apart the highest and lowest ${noun} are.`,
    ] as const;
    this.ask("range", `${key}_range`, ranges, over("max - min"));
  }
}
