/** Columns against printed totals, with a scripted model whose tokens are characters. */
import { expect, test } from "vitest";
import { reconcile } from "../../lib/derive/columns/reconcile.ts";

const model = { prepare: async () => "totals", processor: { decode: (tokens) => tokens.join("") } };
const reply = (text) => ({ text, tokens: [...text], logprobs: [...text].map(() => -0.01) });
const column = (...values) => reply(`<column>\n${values.join("\n")}\n</column>\nall =`);
const totals = (...values) => reply(`<raw>\n${values.join("\n")}\n</raw>`);
const logprob = ({ logprobs }) => logprobs.reduce((a, b) => a + b);

async function run(first, printed, further = []) {
  const calls = [];
  const ask = async (questions) => {
    calls.push(questions[0] === "totals" ? "totals" : "further");
    return [questions[0] === "totals" ? [printed] : further];
  };
  const [replies] = await reconcile(model, [{ pictures: [] }], [[first]], ask);
  return { replies, calls };
}

test("a column that adds up to a total counts as certain, and what follows it does not", async () => {
  const { replies, calls } = await run(column("2.50", "4.00"), totals("6.50", "6.90"));
  expect(calls).toEqual(["totals"]);
  expect(logprob(replies[0])).toBeCloseTo(-0.01 * "\nall =".length);
});

test("one that does not gives way to further replies that do", async () => {
  const right = column("2.50", "1.00", "4.00");
  const { replies } = await run(column("2.50", "4.00"), totals("7.50"), [
    column("7.50"),
    right,
    column("1.00", "4.00"),
  ]);
  expect(replies.map(({ text }) => text)).toEqual([right.text]);
});

test("if none does, the first reply stands, with half its confidence", async () => {
  const first = column("2.50", "4.00");
  const { replies } = await run(first, totals("9.99"), [column("1.00", "4.00")]);
  expect(replies[0].text).toBe(first.text);
  expect(Math.exp(logprob(replies[0]) - logprob(first))).toBeCloseTo(0.5);
});

test("a total that the model worked out confirms nothing", async () => {
  const first = column("2.50", "4.00");
  const { replies, calls } = await run(first, reply(`${first.text} <raw>\n6.50\n</raw>`));
  expect([calls, logprob(replies[0]) < logprob(first)]).toEqual([["totals"], true]);
});

test("a reply without a column costs nothing more", async () => {
  const first = totals("6.50");
  expect(await run(first)).toEqual({ replies: [first], calls: [] });
});
