/** Turns a label, as someone wrote it, into the checked trace that a model is taught. */
import { isDeepStrictEqual } from "node:util";
import { InputError } from "../errors.ts";
import { constantsOf, findFault } from "./check.ts";
import { applyPick, type Column } from "./columns/pick.ts";
import { compileFormula } from "./formula.ts";
import { asOperand, compute, operators, type Step } from "./operators.ts";
import { isAmbiguous, markOf, plainNumber } from "./printed.ts";
import { absent, type Field, parsePlan, parseTrace, renderTrace, type Trace } from "./trace.ts";
import { Bag, equal, fold, keyOf, tidy } from "./values.ts";

export interface Label {
  field: Field;
  plan?: string;
  column?: Column;
  evidence: string[];
  steps: Step[];
  formula?: string;
  /** Null for a field that the page cannot give. A formula makes it optional. */
  answer?: string | null;
}

export function traceOf(label: Label): Trace {
  const { field, evidence, formula = "" } = label;
  const { steps, answer } = derivationOf(label);
  const ambiguous = steps.length > 0 && evidence.find((value) => isAmbiguous(fold(value)));
  if (ambiguous && evidence.some((value) => markOf(fold(value)) === "comma" && !isAmbiguous(fold(value))))
    throw new InputError(
      `"${ambiguous}" stands among decimal commas, and would be worked on wrongly: write it as ${plainNumber(fold(ambiguous), "comma")}`,
    );
  const fault = findFault({ evidence, steps, answer }, `${field.description} ${formula}`);
  if (fault) throw new InputError(fault);

  // The answer takes the form that it has just above, so that a model only has to copy it.
  const copied = steps.at(-1)?.result ?? evidence.find((value) => equal(value, answer)) ?? absent;
  const trace = { plan: planOf(label), evidence, steps, answer: copied };
  const { parts: _, ...readBack } = parseTrace(renderTrace(trace));
  if (!isDeepStrictEqual(readBack, trace)) {
    throw new InputError("the trace would be misread: a value holds a <raw> or <answer> tag, or a category a comma");
  }
  return label.column ? { ...trace, column: checked(label.column, evidence) } : trace;
}

function checked(column: Column, evidence: string[]): Column {
  const picked = applyPick(column);
  if (!picked) throw new InputError(`column: "${column.pick}" is no pick, or a value is no number`);
  if (picked.length > 0 && picked.every((value, place) => value === evidence[place])) return column;
  throw new InputError(`column: "${column.pick}" gives [${picked.join("; ")}], which is not how the evidence starts`);
}

function derivationOf(label: Label): Pick<Trace, "steps" | "answer"> {
  const { evidence, steps, formula, answer } = label;
  if (answer === null) {
    if (evidence.length + steps.length > 0) throw new InputError("an absent field has no evidence and no steps");
    return { steps, answer: absent };
  }
  if (formula === undefined) {
    if (answer === undefined) throw new InputError("answer: is missing (write null if the page cannot give the field)");
    return { steps: inPrintedForm(label), answer };
  }
  if (steps.length > 0) throw new InputError("give steps or a formula, not both");
  const compiled = compileFormula(formula, evidence);
  if (answer !== undefined && !equal(answer, compiled.answer)) {
    throw new InputError(`formula "${formula}" gives ${compiled.answer}, not the answer ${answer}`);
  }
  return compiled;
}

/** JSON drops the zeros of 19.00. This writes each operand as the evidence or the earlier result that it stands for. */
function inPrintedForm({ field, evidence, steps }: Label): Step[] {
  const constants = constantsOf(evidence, field.description);
  const uses = new Bag(steps.flatMap((step) => step.args));
  const known = [...evidence];

  return steps.map(({ op, args: given, result }) => {
    const args = given.map((arg, position) => {
      if (operators[op].takes[position] === "whole number") return keyOf(arg);
      const forms = known.filter((value) => equal(value, arg));
      const constant = constants.find((value) => equal(value, arg));
      // A doubling's 2 may equal a printed 2.00. It is the constant if other operands account for the printed ones.
      const isFactor = (op === "mul" || op === "div") && position === 1 && uses.count(arg) > forms.length;
      return asOperand(op, (isFactor ? (constant ?? forms[0]) : (forms[0] ?? constant)) ?? arg);
    });
    const exact = compute({ op, args });
    const step = { op, args, result: exact !== undefined && equal(exact, result) ? exact : result };
    known.push(step.result);
    return step;
  });
}

function planOf({ plan, field }: Label): string {
  if (plan !== undefined) return parsePlan(plan) ?? plan.replace(/\.$/, "");
  return tidy(field.key.replace(/[_-]|(?<=\p{Ll})(?=\p{Lu})/gu, " ")).toLowerCase();
}
