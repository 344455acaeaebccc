/** The agent as a search sees it, and the scored trajectories that the search leaves behind. */
import type { Action } from "../agent/actions.ts";
import { advance, type Policy, propose, take } from "../agent/agent.ts";
import type { State } from "../agent/state.ts";
import type { Desk } from "../agent/talk.ts";
import { unlessMalformed } from "../errors.ts";
import { imagesOf } from "../models/chat.ts";
import { returnOf, type Scores } from "./evaluators.ts";
import type { World } from "./search.ts";

export interface Rollout {
  state: State;
  scores: Scores;
}

/** `isStagnant` if its last step looked for evidence, and showed nothing new. */
export type Position = State & { isStagnant?: boolean };

export class Rollouts implements World<Position, Action> {
  /** One for each simulation that did not fail. A trajectory that comes again is the same object, and is not scored again. */
  readonly all: Rollout[] = [];
  readonly #known = new Map<string, Rollout>();

  constructor(
    private readonly desk: Desk,
    private readonly policy: Policy,
    private readonly depth: number,
    private readonly evaluate: (state: State) => Promise<Scores>,
  ) {}

  propose(state: Position, tried: Action[]): Promise<Action | undefined> {
    return unlessMalformed(propose(state, this.desk, this.policy, tried));
  }

  take(state: Position, action: Action): Promise<Position | undefined> {
    return after(state, take(state, action, this.desk, this.policy));
  }

  hasEnded({ answer, trajectory, isStagnant = false }: Position): boolean {
    return answer !== undefined || trajectory.length >= this.depth || isStagnant;
  }

  async simulate(from: Position): Promise<number | undefined> {
    let state: Position | undefined = from;
    while (state && !this.hasEnded(state)) state = await after(state, advance(state, this.desk, this.policy));
    if (!state) return undefined;
    // The tools' results follow from what the model wrote.
    const key = JSON.stringify(state.messages.filter(({ role }) => role === "assistant"));
    const scores = this.#known.get(key)?.scores ?? (await unlessMalformed(this.evaluate(state)));
    if (!scores) return undefined;
    const rollout = this.#known.get(key) ?? { state, scores };
    this.#known.set(key, rollout);
    this.all.push(rollout);
    return returnOf(scores);
  }
}

async function after(before: State, step: Promise<State>): Promise<Position | undefined> {
  const state = await unlessMalformed(step);
  return state && { ...state, isStagnant: Boolean(state.trajectory.at(-1)?.pages) && !hasNews(before, state) };
}

/** A picture, an element, or more of an element's text. */
function hasNews(before: State, now: State): boolean {
  const pictures = ({ messages, pending }: State) => imagesOf([...messages, { role: "user", content: pending }]).length;
  const wasShown = ({ id, text }: State["evidence"][number]) =>
    before.evidence.some((each) => each.id === id && each.text.length >= text.length);
  return pictures(now) > pictures(before) || !now.evidence.slice(before.evidence.length).every(wasShown);
}
