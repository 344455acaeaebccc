/** The search on one question, with the parts that a generator, an evaluator and a student play in it. */
import { join } from "node:path";
import { policyOf, start } from "../agent/agent.ts";
import type { Tools } from "../agent/tools.ts";
import type { Question } from "../eval/question.ts";
import { digest } from "../journal.ts";
import { type Message, partsOf } from "../models/chat.ts";
import { type Messages, type Responder, type Ruler, type Speaker, speakerOf } from "../models/responder.ts";
import { solve } from "../reports/solver.ts";
import type { Hire } from "../workshop/workshop.ts";
import { writeOnce } from "../write-once.ts";
import { scoreByModel, scoreByRules } from "./evaluators.ts";
import type { Trajectory } from "./records.ts";
import { Rollouts } from "./rollouts.ts";
import { searches } from "./search.ts";
import type { CurateSettings } from "./settings.ts";

export interface Cast {
  /** Without one, the script. */
  generator?: Responder;
  /** Without one, the rules. */
  evaluator?: Responder;
  student: Ruler & { name: string };
}

/** A hosted generator has no limit of its own, whereas its student's replies are cut short. It is not recorded. */
const brevity: Messages = [{ role: "system", content: "Keep each reply to 60 words at most." }];

/** Each trajectory once. */
export async function explore(
  question: Question,
  tools: Tools,
  { generator, evaluator, student }: Cast,
  hire: Hire,
  settings: CurateSettings,
): Promise<Trajectory[]> {
  const [writer, judge] = [generator, evaluator].map((model) => model && hire(model));
  const preamble = settings.endpoint ? brevity : [];
  let draw = 0;
  const reply: Speaker["reply"] = async (messages, form) =>
    writer ? writer.reply([...preamble, ...messages], { ...form, draw: ++draw }) : solve(messages, form);
  const desk = { model: speakerOf(student, reply), tools };
  const policy = policyOf(settings.method, settings);
  const rollouts = new Rollouts(desk, policy, settings.depth, async (state) =>
    judge ? scoreByModel(judge, question, state, tools.document.isPrivate) : scoreByRules(question, state),
  );
  await searches[settings.search](rollouts, start(question.question, desk, policy), settings);

  const trajectories: Trajectory[] = [];
  for (const rollout of new Set(rollouts.all)) {
    const { state, scores } = rollout;
    const times = rollouts.all.filter((each) => each === rollout).length;
    const messages = await withSavedPictures(state.messages, settings.out);
    trajectories.push({ answer: state.answer, steps: state.trajectory, scores, times, messages });
  }
  return trajectories;
}

async function withSavedPictures(messages: Messages, out: string): Promise<Message<string>[]> {
  const save = async (png: Uint8Array) => {
    const path = `images/${digest(png).slice(0, 32)}.png`;
    await writeOnce(join(out, path), png);
    return path;
  };
  const saved = messages.map(async ({ content, ...message }) => {
    const parts = partsOf(content).map(async (part) =>
      part.type === "text" ? part : { ...part, image: await save(part.image) },
    );
    return { ...message, content: await Promise.all(parts) };
  });
  return Promise.all(saved);
}
