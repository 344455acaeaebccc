/** Compiles a formula over the evidence, such as `max - min`, into steps. */
import { closest } from "fastest-levenshtein";
import { InputError } from "../errors.ts";
import { whyNoResult } from "./check.ts";
import { asOperand, compute, type OperatorName, operatorNames, operators, type Step } from "./operators.ts";
import { fold, toNumber } from "./values.ts";

type Apply = (op: OperatorName, ...args: string[]) => string;

const chain = (op: OperatorName) => (evidence: readonly string[], apply: Apply) =>
  evidence.reduce((result, value) => apply(op, result, value));

/** The names that stand for a value worked out from all the evidence, which is never empty here. */
const aggregates = new Map<string, (evidence: readonly string[], apply: Apply) => string>([
  ["sum", chain("add")],
  ["product", chain("mul")],
  ["max", chain("max")],
  ["min", chain("min")],
  ["mean", (evidence, apply) => apply("div", chain("add")(evidence, apply), String(evidence.length))],
  ["count", (evidence, apply) => evidence.reduce((tally, value) => apply("count", tally, value), "0")],
  ["first", (evidence) => evidence[0] as string],
  ["last", (evidence) => evidence.at(-1) as string],
]);

const functions = operatorNames.filter((op) => operators[op].compute && !operators[op].symbol);

export function compileFormula(formula: string, evidence: readonly string[]): { steps: Step[]; answer: string } {
  return new Compiler(formula, evidence).compile();
}

/** Recursive descent. Each rule returns the value of what it read, and records the steps that gave it. */
class Compiler {
  readonly #tokens: string[];
  readonly #steps: Step[] = [];
  readonly #named = new Map<string, string>();

  constructor(
    private readonly formula: string,
    private readonly evidence: readonly string[],
  ) {
    this.#tokens = fold(formula).match(/[\w.]+|\S/g) ?? [];
  }

  compile(): { steps: Step[]; answer: string } {
    if (this.evidence.length === 0) this.#fail("there is no evidence to work on");
    const answer = this.#sum();
    if (this.#tokens.length > 0) this.#expected("an operator");
    return { steps: this.#steps, answer };
  }

  #sum(): string {
    return this.#infix(["add", "sub"], () => this.#infix(["mul", "div"], () => this.#operand()));
  }

  #infix(level: OperatorName[], next: () => string): string {
    let value = next();
    for (;;) {
      const op = level.find((name) => this.#accept(operators[name].symbol));
      if (op === undefined) return value;
      value = this.#apply(op, value, next());
    }
  }

  #operand(): string {
    if (this.#accept("-")) return this.#apply("sub", "0", this.#operand());
    if (this.#accept("(")) return this.#close(this.#sum());
    if (!/^[\w.]/.test(this.#tokens[0] ?? "")) this.#expected("a number or a name");
    const token = this.#tokens.shift() as string;
    if (toNumber(token)) return token;
    return this.#accept("(") ? this.#call(token) : this.#name(token);
  }

  #call(name: string): string {
    const op = functions.find((candidate) => candidate === name);
    if (op === undefined) this.#fail(`"${name}" takes no brackets (the functions are ${functions.join(", ")})`);
    const args = [this.#sum()];
    while (this.#accept(",")) args.push(this.#sum());
    return this.#close(this.#apply(op, ...args));
  }

  #name(name: string): string {
    if (/^x\d+$/.test(name)) {
      const item = this.evidence[Number(name.slice(1)) - 1];
      return item ?? this.#fail(`there is no ${name}: the evidence runs from x1 to x${this.evidence.length}`);
    }
    const aggregate = aggregates.get(name);
    if (!aggregate) this.#fail(`unknown name "${name}" (the nearest is "${closest(name, [...aggregates.keys()])}")`);
    // A name that is used twice is worked out once.
    const value = this.#named.get(name) ?? aggregate(this.evidence, (op, ...args) => this.#apply(op, ...args));
    this.#named.set(name, value);
    return value;
  }

  #apply(op: OperatorName, ...values: string[]): string {
    const args = values.map((value) => asOperand(op, value));
    const result = compute({ op, args }) ?? this.#fail(whyNoResult({ op, args }));
    this.#steps.push({ op, args, result });
    return result;
  }

  #accept(token: string | undefined): boolean {
    const found = this.#tokens[0] === token;
    if (found) this.#tokens.shift();
    return found;
  }

  #close(value: string): string {
    return this.#accept(")") ? value : this.#expected('")"');
  }

  #expected(what: string): never {
    this.#fail(`expected ${what} ${this.#tokens.length > 0 ? `before "${this.#tokens[0]}"` : "at the end"}`);
  }

  #fail(cause: string): never {
    throw new InputError(`formula "${this.formula}": ${cause}`);
  }
}
