/** What the agent knows at one step. A state is never changed: each step makes a new one, so a search can branch from any. */
import type { Step as Calculation } from "../derive/operators.ts";
import type { Element } from "../documents/layout/elements.ts";
import type { Part } from "../models/chat.ts";
import type { Messages } from "../models/responder.ts";

/** An element, with as much of its text as the model was shown. */
export interface Evidence extends Omit<Element, "rows"> {
  page: number;
}

export interface Step {
  /** A skill's name, or `Answer`. */
  skill: string;
  argument?: string;
  /** What its tool gave. */
  pages?: number[];
  elements?: string[];
  /** What the model made of it. */
  output?: string;
  /** The arithmetic in that, with exact results. */
  steps?: Calculation[];
}

export interface State {
  question: string;
  evidence: Evidence[];
  candidate?: string;
  /** On the present candidate. */
  feedback?: { supported: boolean; text: string };
  trajectory: Step[];
  /** The conversation, which only ever grows, and its size. */
  messages: Messages;
  tokens: number;
  /** What the next message to the model starts with. */
  pending: Part<Uint8Array>[];
  /** Once it is given, the agent has finished. */
  answer?: string;
}

/** The benchmarks' own words for it. */
export const notAnswerable = "Not answerable";

export function isNotAnswerable(answer: string): boolean {
  return /^(not answerable|unanswerable)?\.?$/i.test(answer.trim());
}

/** A reply without its label, its full stop, or tags copied from the prompt. An abbreviation keeps its own. */
export function bareAnswer(reply: string): string {
  const text = reply
    .replace(/<\/?(answer|page)\b[^>]*>|\*\*/g, "")
    .replace(/^\s*(answer|found)\s*:/i, "")
    .replace(/\s+/g, " ")
    .trim();
  return isNotAnswerable(text) ? notAnswerable : text.replace(/(?<!\.\p{L})\.$/u, "");
}

export function text(words: string): Part<Uint8Array> {
  return { type: "text", text: words };
}

export function told(state: State, ...parts: Part<Uint8Array>[]): State {
  return { ...state, pending: [...state.pending, ...parts] };
}

export function pagesSeen({ trajectory }: Pick<State, "trajectory">): number[] {
  return [...new Set(trajectory.flatMap(({ pages = [] }) => pages))];
}
