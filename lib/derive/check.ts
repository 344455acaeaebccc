/** Checks that an answer follows from its evidence. Whether the page was read correctly is beyond it. */
import { compute, fits, holds, type Operation, operators, type Step } from "./operators.ts";
import { absent, renderOperation, type Trace } from "./trace.ts";
import { equal, fold, keyOf, numbersIn, toNumber } from "./values.ts";

/** The numbers that a step may use besides evidence and earlier results. */
export function constantsOf(evidence: readonly string[], definition: string): string[] {
  return ["0", "1", "2", "100", String(evidence.length), ...numbersIn(definition)];
}

/** The first reason not to accept a trace, if any. `definition` is the field's description, with its formula. */
export function findFault({ evidence, steps, answer }: Omit<Trace, "plan">, definition: string): string | undefined {
  const known = new Set([...evidence, ...constantsOf(evidence, definition)].map(keyOf));
  const isCategory = (value: string) => toNumber(value) === undefined && fold(definition).includes(fold(value));

  for (const [index, step] of steps.entries()) {
    if (!holds(step)) return `step ${index + 1}: ${whyWrong(step)}`;
    const stray = step.args.find((arg) => !known.has(keyOf(arg)) && !isCategory(arg));
    if (stray !== undefined) {
      return `step ${index + 1}: ${stray} is not in the evidence, an earlier result or the field's description`;
    }
    known.add(keyOf(step.result));
  }

  const last = steps.at(-1);
  if (last) return equal(last.result, answer) ? undefined : `the steps reach ${last.result}, not the answer ${answer}`;
  const printed = evidence.length > 0 ? evidence : [absent];
  if (printed.some((value) => equal(value, answer))) return undefined;
  return `the answer ${answer} is not in the evidence, and no steps derive it`;
}

export function whyNoResult(operation: Operation): string {
  const text = renderOperation(operation);
  if (fits(operation)) return `${text} has no result`;
  const kinds = operators[operation.op].takes.map((kind) => `a ${kind}`).join(" and ");
  return `${text} cannot be worked out: ${operation.op} takes ${kinds}`;
}

function whyWrong(step: Step): string {
  const expected = fits(step) && !operators[step.op].compute ? "yes or no" : compute(step);
  return expected === undefined ? whyNoResult(step) : `${renderOperation(step)} is ${expected}, not ${step.result}`;
}
