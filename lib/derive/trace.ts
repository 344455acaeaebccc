/** The text that a model reads and writes: the prompt, and a trace of plan, evidence, steps and answer. */
import { applyPick, type Column } from "./columns/pick.ts";
import { asOperand, fits, type Operation, operatorNames, operators, type Step } from "./operators.ts";
import { tidy } from "./values.ts";

export interface Field {
  key: string;
  description: string;
}

export interface Trace {
  /** What to look for, such as "line totals". */
  plan: string;
  /** The values that the evidence is picked from, if the model is to read them all first. */
  column?: Column;
  evidence: string[];
  steps: Step[];
  answer: string;
}

export type Part = Exclude<keyof Trace, "column">;

/** What could be read from a model's output. */
export interface ParsedTrace extends Pick<Trace, "evidence" | "steps">, Partial<Pick<Trace, "plan" | "answer">> {
  /** The parts that are present, in order of first appearance. */
  parts: Part[];
}

/** The answer for a field that the page cannot give. Such a trace has no evidence and no steps. */
export const absent = "absent";

const planOpening = "To answer this, I need to identify:";
const planPattern = new RegExp(`^${planOpening} ?(.*?)\\.?$`, "i");

/** The text that follows the page. */
export function renderPrompt({ key, description }: Field): string {
  return `Derive ${key}: ${description}`;
}

export function renderTrace({ plan, column, evidence, steps, answer }: Trace): string {
  const picking = column ? `${["<column>", ...column.values, "</column>", column.pick].join("\n")} = ` : "";
  return [
    `${planOpening} ${plan}.`,
    ...(evidence.length > 0 ? [`${picking}<raw>`, ...evidence, "</raw>"] : []),
    ...steps.map((step) => `${renderOperation(step)} = ${step.result}`),
    `<answer>${answer}</answer>`,
  ].join("\n");
}

export function renderOperation({ op, args }: Operation): string {
  const { symbol } = operators[op];
  return symbol ? args.join(` ${symbol} `) : `${op}(${args.join(", ")})`;
}

/**
 * Reads whatever follows the grammar and skips the rest, in linear time and without throwing.
 * A block counts only once it is closed. Of several plans, evidence blocks or answers, the first counts.
 */
export function parseTrace(text: string): ParsedTrace {
  const trace: ParsedTrace = { evidence: [], steps: [], parts: [] };
  const keepFirst = <P extends Part>(part: P, value: ParsedTrace[P]) => {
    if (trace.parts.includes(part)) return;
    trace.parts.push(part);
    trace[part] = value;
  };
  const steps: Step[] = [];

  const pieces = text.split(/(<\/?(?:raw|answer)>)/); // text, tag, text, tag, ...
  for (let at = 0; at < pieces.length; at++) {
    const [piece = "", inside = "", closing] = pieces.slice(at, at + 3);
    if (piece === "<raw>" && closing === "</raw>") {
      keepFirst("evidence", linesOf(inside));
      at += 2;
    } else if (piece === "<answer>" && closing === "</answer>") {
      keepFirst("answer", tidy(inside));
      at += 2;
    } else {
      for (const line of linesOf(piece)) {
        const plan = parsePlan(line);
        if (plan !== undefined) keepFirst("plan", plan);
        const step = parseStep(line);
        if (step === undefined) continue;
        steps.push(step);
        keepFirst("steps", steps);
      }
    }
  }
  return trace;
}

/** The values of a reply's column, once that is closed. */
export function parseColumn(reply: string): string[] | undefined {
  const block = /<column>([^<]*)<\/column>/.exec(reply)?.[1];
  return block === undefined ? undefined : linesOf(block);
}

/** What a reply that ends in a column, a pick and `=` has picked. */
export function parsePicked(reply: string): string[] | undefined {
  const [values, pick] = [parseColumn(reply), /<\/column>\n([^<\n]*) =$/.exec(reply)?.[1]];
  return values && pick ? applyPick({ values, pick }) : undefined;
}

/** The subject of a plan's sentence, without its opening words and full stop. */
export function parsePlan(line: string): string | undefined {
  return planPattern.exec(line)?.[1];
}

function linesOf(text: string): string[] {
  return text.split("\n").map(tidy).filter(Boolean);
}

function parseStep(line: string): Step | undefined {
  const sign = line.lastIndexOf("=");
  const result = line.slice(sign + 1).trim();
  if (sign < 0 || result === "") return undefined;
  const operation = parseOperation(line.slice(0, sign).trim());
  return operation && { ...operation, result };
}

/** A step's left side. */
export function parseOperation(text: string): Operation | undefined {
  const operation = parseCall(text) ?? parseInfix(text);
  return operation && fits(operation) && operation.args.every((arg) => asOperand(operation.op, arg) === arg)
    ? operation
    : undefined;
}

const symbols = operatorNames.flatMap((op) => operators[op].symbol ?? []).join("\\");
// The first operand's first character is free, because it may be a sign.
const infixPattern = new RegExp(`^(.[^ \\${symbols}]*) ?([\\${symbols}]) ?(\\S+)$`);

// With spaces around the symbol, operands may hold anything, as 1 234,50 and 12.00- do.
const spacedPattern = new RegExp(`^(.+?) ([\\${symbols}]) (.+)$`);

function parseInfix(text: string): Operation | undefined {
  const [, a, symbol, b] = spacedPattern.exec(text) ?? infixPattern.exec(text) ?? [];
  const op = operatorNames.find((name) => operators[name].symbol === symbol);
  return op && a && b ? { op, args: [a, b] } : undefined;
}

function parseCall(text: string): Operation | undefined {
  const op = operatorNames.find((name) => !operators[name].symbol && text.startsWith(`${name}(`));
  if (op === undefined || !text.endsWith(")")) return undefined;
  const inside = text.slice(op.length + 1, -1);
  const { takes } = operators[op];
  if (takes.length === 1) return { op, args: [inside.trim()] };

  // Operands hold commas too: 2,197.00 without a space, and "Latte, large" with one.
  const separator = inside.includes(", ") ? ", " : ",";
  const comma = takes[0] === "value" ? inside.lastIndexOf(separator) : inside.indexOf(separator);
  return comma < 0 ? undefined : { op, args: [inside.slice(0, comma).trim(), inside.slice(comma + 1).trim()] };
}
