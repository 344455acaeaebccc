/** Picks an answer's citations from what the model was shown. The model names none itself, so it cannot invent one. */
import { fold, keyOf, numbersIn, toNumber } from "../derive/values.ts";
import type { Retriever } from "../search/retriever.ts";
import { type Evidence, notAnswerable, type State } from "./state.ts";

const mostWithoutValues = 3;

/** For the answer and each number that led to it, the best element that prints it. Failing any, the best matches. */
export function cite(state: State, retriever: Retriever): { pages: number[]; evidence: Evidence[] } {
  const { question, answer = notAnswerable, trajectory } = state;
  if (answer === notAnswerable) return { pages: [], evidence: [] };
  // An element that was seen twice is cited with the longer of its texts.
  const seen = [
    ...new Map(
      state.evidence.toSorted((a, b) => a.text.length - b.text.length).map((each) => [each.id, each]),
    ).values(),
  ];
  const scores = retriever.match(
    `${question}\n${answer}`,
    seen.map(({ text }) => text),
  );
  const ranked = [...seen.entries()].sort(([a], [b]) => (scores[b] ?? 0) - (scores[a] ?? 0));

  const steps = trajectory.findLast((step) => step.steps)?.steps ?? [];
  const operands = steps.flatMap(({ args }) => args).filter((value) => !steps.some(({ result }) => result === value));
  const printing = [answer, ...operands].flatMap(
    (value) => ranked.find(([, { text }]) => prints(text, value))?.[1] ?? [],
  );
  const matching = ranked
    .filter(([index]) => scores[index])
    .slice(0, mostWithoutValues)
    .map(([, each]) => each);
  const evidence = [...new Set([...printing, ...matching.slice(0, printing.length > 0 ? 1 : undefined)])];

  // An answer may come from a picture alone.
  const looked = trajectory
    .filter(({ pages = [] }) => pages.length === 1 || seen.length === 0)
    .flatMap(({ pages = [] }) => pages);
  const pages = evidence.length > 0 ? evidence.map(({ page }) => page) : looked;
  return { pages: [...new Set(pages)].sort((a, b) => a - b), evidence };
}

function prints(text: string, value: string): boolean {
  if (toNumber(value)) return numbersIn(text).some((number) => keyOf(number) === keyOf(value));
  return !/^(yes|no)$/i.test(value) && fold(text).includes(fold(value));
}
