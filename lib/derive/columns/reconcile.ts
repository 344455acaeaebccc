/** Checks a column that the model has read against the totals that its page prints, as a bookkeeper would. */
import type { Model, Prepared } from "../../models/model.ts";
import type { Completion } from "../../models/sample.ts";
import { questionOf } from "../task.ts";
import { parseColumn, parseTrace } from "../trace.ts";
import { equal, toNumber } from "../values.ts";
import { work } from "./workings.ts";

/** Synthetic till receipts teach this field. */
export const printedTotals = { key: "printed_totals", description: "Copy each subtotal and total below the items." };

/** For a column that does not add up. They are drawn at temperature 1. */
const furtherReplies = 12;
/** What is left of the confidence in a column that never does. */
const doubt = 0.5;

type Ask = (questions: Prepared[], changes: { samples: number; maxTokens?: number }) => Promise<Completion[][]>;

/**
 * Keeps each question's replies whose columns add up, and looks for more where none does. Their columns then count as
 * certain. Replies without a column are left alone.
 */
export async function reconcile(
  model: Model,
  questions: Prepared[],
  replies: Completion[][],
  ask: Ask,
): Promise<Completion[][]> {
  const read = questions
    .map((question, index) => ({ question, index, own: replies[index] ?? [] }))
    .filter(({ own }) => own.some(({ text }) => parseColumn(text)));
  if (read.length === 0) return replies;

  const asked = read.map(({ question: { pictures } }) =>
    model.prepare([questionOf({ images: pictures.map(({ source }) => source), field: printedTotals })]),
  );
  const answers = await ask(await Promise.all(asked), { samples: 1, maxTokens: 80 });
  const checked = read.map((each, place) => ({ ...each, totals: totalsIn(answers[place]?.[0]?.text ?? "") }));
  const open = checked.filter(({ own, totals }) => totals.length > 0 && !own.some((reply) => addsUp(reply, totals)));
  const further =
    open.length > 0
      ? await ask(
          open.map(({ question }) => question),
          { samples: furtherReplies },
        )
      : [];

  const result = [...replies];
  for (const each of checked) {
    const sound = [...each.own, ...(further[open.indexOf(each)] ?? [])].filter((reply) => addsUp(reply, each.totals));
    result[each.index] = sound.length > 0 ? sound.map((reply) => confirmed(model, reply)) : each.own.map(doubted);
  }
  return result;
}

/** Only what was read counts. A total that the model worked out would merely confirm its own column. */
function totalsIn(text: string): string[] {
  return parseColumn(text) ? [] : parseTrace(text).evidence.filter(toNumber);
}

function addsUp({ text }: Completion, totals: string[]): boolean {
  const sum = work("sum", parseColumn(text) ?? [])?.answer;
  return sum !== undefined && totals.some((total) => equal(total, sum));
}

/** No token is given before the column ends, so up to there, tokens and log-probabilities are in step. */
function confirmed({ processor }: Model, reply: Completion): Completion {
  const end = reply.tokens.findIndex((_, place) => parseColumn(processor.decode(reply.tokens.slice(0, place + 1))));
  return { ...reply, logprobs: reply.logprobs.map((value, place) => (place <= end ? 0 : value)) };
}

function doubted(reply: Completion): Completion {
  return { ...reply, logprobs: [...reply.logprobs, Math.log(doubt)] };
}
