/** Whether `1,234` is a thousand or a little over one. The document's other numbers tell, or else its field must. */
import { compute, type Step } from "../derive/operators.ts";
import { isAmbiguous, type Mark, markOf, plainNumber } from "../derive/printed.ts";
import { equal, fold } from "../derive/values.ts";
import { InputError } from "../errors.ts";

/** How many numbers show each decimal mark. */
export type Votes = Record<Mark, number>;

export function votesIn(words: readonly string[]): Votes {
  const votes = { point: 0, comma: 0 };
  const all = words.map((word) => fold(word).replace(/[.,;:]$/, ""));
  for (const [index, word] of all.entries()) {
    // A currency or a percent sign may be a word of its own.
    const mark =
      markOf(word) ??
      (/\d/.test(word) ? (markOf(`${all[index - 1]} ${word}`) ?? markOf(`${word} ${all[index + 1]}`)) : undefined);
    if (mark) votes[mark]++;
  }
  return votes;
}

/** Times, dates and OCR's slips look like amounts, so a few may dissent. */
export function electedBy(all: Votes[]): Mark | undefined {
  const total = (mark: Mark) => all.reduce((sum, votes) => sum + votes[mark], 0);
  return total("point") > 3 * total("comma") ? "point" : total("comma") > 3 * total("point") ? "comma" : undefined;
}

/** Gives a printed value in a form that has only one reading. */
export function readerFor(mark: Mark | undefined): (printed: string) => string {
  return (printed) => {
    if (!isAmbiguous(fold(printed))) return printed;
    if (mark) return mark === "point" ? printed : (plainNumber(fold(printed), mark) ?? printed);
    throw new InputError(
      `"${printed}" could be read in two ways, and the document's other numbers do not tell which: give the field a decimalMark`,
    );
  };
}

/** The model's steps again, on the evidence as `read` gives it. Operands are known by their form, since 1.000 is not the constant 1. */
export function reworked(
  { evidence, steps, answer }: { evidence: string[]; steps: Step[]; answer: string },
  read: (printed: string) => string,
): { steps: Step[]; answer: string } {
  const meanings = new Map(evidence.map((piece) => [piece, read(piece)]));
  if ([...meanings].every(([piece, meaning]) => piece === meaning)) return { steps, answer };
  const meaningOf = (value: string) => {
    if (meanings.has(value) || /^\d+$/.test(value)) return meanings.get(value) ?? value;
    throw new InputError(`the model rewrote a number as "${value}", in a document with decimal commas`);
  };
  const again = steps.map(({ op, args: printed, result: before }) => {
    const args = printed.map(meaningOf);
    const result = compute({ op, args }) ?? before;
    if (!equal(meanings.get(before) ?? result, result))
      throw new InputError(`the model's steps use "${before}" for two numbers: give the field a formula`);
    meanings.set(before, result);
    return { op, args, result };
  });
  return { steps: again, answer: again.at(-1)?.result ?? meaningOf(answer) };
}
