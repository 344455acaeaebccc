/** The paper's four skills, and its tools as bare actions. A policy is a list of these. */
import { calculator } from "../derive/task.ts";
import { readWorking } from "./arithmetic.ts";
import { notAnswerable, pagesSeen, type State, type Step, text, told } from "./state.ts";
import { type Desk, exchange } from "./talk.ts";
import { isPictorial, type Observation } from "./tools.ts";

export interface Skill {
  name: string;
  /** What it does, for the model. */
  description: string;
  /** What may follow its name now: any text, or one of these. A skill without an argument has `[""]`. */
  arguments(state: State, desk: Desk): "any" | string[];
  /** `room` is the tokens that its tool may fill. The step's name and argument are filled in for it. */
  run(state: State, argument: string, desk: Desk, room: number): Promise<[State, Partial<Step>]>;
}

/** The most tokens in what the model writes within a skill. */
export const replyTokens = 128;

const done = ({ trajectory }: State, ...names: string[]) => trajectory.filter(({ skill }) => names.includes(skill));
const pageArguments = (pages: number[]) => pages.map((page) => `page ${page}`);
const pageOf = (argument: string) => Number(argument.replace("page ", ""));

function observed(state: State, { parts, pages, evidence }: Observation): [State, Partial<Step>] {
  const step = { pages, elements: evidence.map(({ id }) => id) };
  return [{ ...told(state, ...parts), evidence: [...state.evidence, ...evidence] }, step];
}

/** Before any search, every page. Then those that were found, and the neighbours of those that were read. */
function unreadPages(state: State, { tools }: Desk): string[] {
  const { pageCount } = tools.document;
  const read = done(state, "Inspect", "Parse").flatMap(({ pages = [] }) => pages);
  const known = done(state, "Locate", "Retrieve").length
    ? [...pagesSeen(state), ...read.flatMap((page) => [page + 1, page - 1])]
    : Array.from({ length: pageCount }, (_, place) => place + 1);
  return pageArguments([...new Set(known)].filter((page) => page >= 1 && page <= pageCount && !read.includes(page)));
}

function unzoomed(state: State, { model }: Desk): string[] {
  const zoomed = done(state, "Inspect", "Zoom").map(({ argument }) => argument);
  const parts = state.evidence.filter((each) => model.seesPictures && isPictorial(each));
  return [...new Set(parts.map(({ id }) => id))].filter((id) => !zoomed.includes(id));
}

async function retrieve(state: State, query: string, { tools }: Desk, room: number) {
  // The first search always has the question's own words, whatever the model makes of them.
  const isFirst = done(state, "Locate", "Retrieve").length === 0;
  const words = isFirst || !query ? `${state.question}\n${query}` : query;
  return observed(state, await tools.retrieve(words, room, pagesSeen(state)));
}

const hasNews = (state: State, ...names: string[]) =>
  state.trajectory.length > 0 && !names.includes(state.trajectory.at(-1)?.skill ?? "");

async function integrate(state: State, _: string, desk: Desk): Promise<[State, Partial<Step>]> {
  const prompt =
    "Combine what you have found. If it takes arithmetic, write one step a line, as a + b = c. " +
    `If the pages do not tell, the answer is "${notAnswerable}". End with the answer on a line of its own.\n` +
    `Question: ${state.question}\nGive a very brief answer.`;
  const [next, output] = await exchange(state, desk, prompt, { maxTokens: replyTokens, assistant: calculator });
  // A number that is only in a picture is known from what the model noted on seeing it.
  const seen = [...state.evidence.map((each) => each.text), ...done(state, "Inspect").map((step) => step.output ?? "")];
  const { answer, steps, fault } = readWorking(output, state.question, seen);
  const step = { output, ...(steps.length > 0 && { steps }) };
  if (fault)
    return [
      {
        ...told(next, text(`That does not check: ${fault}.\n`)),
        candidate: undefined,
        feedback: { supported: false, text: fault },
      },
      step,
    ];
  return [{ ...next, candidate: answer, feedback: undefined }, step];
}

const locate: Skill = {
  name: "Locate",
  description: "Locate finds the pages that match the words that you give it.",
  // A third search in a row would only be going round in circles.
  arguments: (state) =>
    done({ ...state, trajectory: state.trajectory.slice(-2) }, "Locate", "Retrieve").length < 2 ? "any" : [],
  run: retrieve,
};

const inspect: Skill = {
  name: "Inspect",
  description: "Inspect reads a page, or zooms in on a table or a figure by its id.",
  arguments: (state, desk) => [...unreadPages(state, desk), ...unzoomed(state, desk)],
  async run(state, argument, desk, room) {
    const { tools } = desk;
    const seeing = pageOf(argument) ? tools.parse(pageOf(argument), state.question, room) : tools.zoom(argument, room);
    const [shown, step] = observed(state, await seeing);
    const prompt = `Note briefly what this says that helps to answer the question.\nQuestion: ${state.question}`;
    // Left to start as it likes, a small model only repeats its last action.
    const given = "Found:";
    const [next, reply] = await exchange(shown, desk, prompt, {
      openings: [{ text: given, open: true }],
      given,
      maxTokens: replyTokens,
      tidy: (note) => (note.startsWith(given) ? note : `${given} ${note}`),
    });
    return [next, { ...step, output: reply.slice(given.length).trim() }];
  },
};

const verify: Skill = {
  name: "Verify",
  description: "Verify checks that answer against the pages.",
  arguments: ({ candidate, feedback }) => (candidate !== undefined && !feedback ? [""] : []),
  async run(state, _, desk) {
    const prompt =
      `Question: ${state.question}\nProposed answer: ${state.candidate}\n` +
      'Is it complete, and supported by the pages? Reply "Yes", or "No:" and what is missing.';
    const openings = [{ text: "Yes" }, { text: "No", open: true }];
    const tidy = (reply: string) =>
      /^\W*yes\b/i.test(reply) ? "Yes" : reply.startsWith("No") ? reply : `No: ${reply}`;
    const [next, output] = await exchange(state, desk, prompt, { openings, tidy, maxTokens: replyTokens / 2 });
    return [{ ...next, feedback: { supported: output === "Yes", text: output } }, { output }];
  },
};

export const skills: Skill[] = [
  locate,
  inspect,
  {
    name: "Integrate",
    description: "Integrate combines what you have found into an answer.",
    arguments: (state) => (hasNews(state, "Integrate") ? [""] : []),
    run: integrate,
  },
  verify,
];

/** The paper's ablation without skills: the tools are the actions, and reasoning is one more. */
export const bareTools: Skill[] = [
  { ...locate, name: "Retrieve", description: "Retrieve finds the pages that match the words that you give it." },
  {
    name: "Parse",
    description: "Parse shows a page.",
    arguments: unreadPages,
    run: async (state, page, { tools }, room) => observed(state, await tools.parse(pageOf(page), state.question, room)),
  },
  {
    name: "Zoom",
    description: "Zoom enlarges a table or a figure by its id.",
    arguments: unzoomed,
    run: async (state, id, { tools }, room) => observed(state, await tools.zoom(id, room)),
  },
  {
    name: "Think",
    description: "Think lets you reason about what you have seen.",
    arguments: (state) => (hasNews(state, "Think") ? [""] : []),
    run: integrate,
  },
];
