/** What the agent is compared with: one prompt, filled with the retrieved pages, or with pages from the first on. */
import { InputError } from "../errors.ts";
import { evidenceOnly } from "./agent.ts";
import { replyTokens } from "./skills.ts";
import { bareAnswer, notAnswerable, type State, text } from "./state.ts";
import { type Desk, exchange, tokensOf } from "./talk.ts";
import { joined, type Observation } from "./tools.ts";

/** Each gives as much of the document as fits in `room` tokens. */
export const oneShots = {
  /** The text of the best pages, and a picture of the very best. */
  async retrieval(question: string, { tools }: Desk, room: number): Promise<Observation> {
    const pages = await tools.find(question);
    const each = Math.min(room / (pages.length + 1), 600);
    const picture = await tools.picture(pages[0] ?? 1, room - pages.length * each);
    const forBest = Math.max(each, 2 * each - picture.tokens);
    const views = pages.map((page, rank) => tools.excerpt(page, question, rank ? each : forBest));
    const seen = joined(await Promise.all(views));
    return { ...seen, parts: [...picture.parts, ...seen.parts] };
  },
  pages: (_: string, desk: Desk, room: number) =>
    fromTheStart(desk, room, async (page, left) => {
      if (!desk.model.seesPictures) throw new InputError("the method `pages` needs a model that sees pictures");
      const { parts } = await desk.tools.picture(page, left);
      return { parts, pages: parts.length > 0 ? [page] : [], evidence: [] };
    }),
  text: (_: string, desk: Desk, room: number) =>
    fromTheStart(desk, room, (page, left) => desk.tools.excerpt(page, "", left)),
};

/** The question comes last, so that a document's questions share all the rest. */
export async function answerAtOnce(method: keyof typeof oneShots, question: string, desk: Desk): Promise<State> {
  const prompt = `Give a very brief answer, in the language of the question. If the pages do not tell, answer "${notAnswerable}".\nQuestion: ${question}`;
  const room = desk.model.context - replyTokens - Math.max(300, desk.model.count(prompt) + 100);
  const { parts, pages, evidence } = await oneShots[method](question, desk, room);
  const pending = evidence.length > 0 ? [text(`${evidenceOnly}\n`), ...parts] : parts;
  const state: State = { question, evidence, trajectory: [], messages: [], tokens: 0, pending };
  const [next, output] = await exchange(state, desk, prompt, { maxTokens: replyTokens });
  const answer = bareAnswer(output);
  return {
    ...next,
    answer,
    trajectory: [{ skill: "Answer", argument: answer, pages, elements: evidence.map(({ id }) => id) }],
  };
}

async function fromTheStart(
  { model, tools, signal }: Desk,
  room: number,
  view: (page: number, left: number) => Promise<Observation>,
) {
  const views: Observation[] = [];
  for (let [page, left] = [1, room]; page <= tools.document.pageCount && left > 64; page++) {
    signal?.throwIfAborted();
    const next = await view(page, left);
    if (next.pages.length === 0) break;
    views.push(next);
    left -= await tokensOf(model, next.parts);
  }
  return joined(views);
}
