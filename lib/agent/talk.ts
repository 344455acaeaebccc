/** One exchange with the model, and the room that a conversation has left. */
import { sum } from "../engine/cost.ts";
import type { Part } from "../models/chat.ts";
import type { Messages, ReplyForm, Responder } from "../models/responder.ts";
import { type State, text } from "./state.ts";
import type { Tools } from "./tools.ts";

/** What a skill works with. */
export interface Desk {
  model: Responder;
  tools: Tools;
  signal?: AbortSignal;
}

/** What a chat template puts around a message and its reply, at most. */
const turnTokens = 24;

/** Sends whatever is pending, followed by `prompt`. With `reply`, the model is not asked: it has no choice. */
export async function exchange(
  state: State,
  { model, tools, signal }: Desk,
  prompt: string,
  form: Omit<ReplyForm, "signal" | "isPrivate"> | { reply: string },
): Promise<[State, string]> {
  const content = [...state.pending, text(prompt)];
  const asked: Messages = [...state.messages, { role: "user", content }];
  const isPrivate = tools.document.isPrivate;
  const reply = "reply" in form ? form.reply : await model.reply(asked, { ...form, signal, isPrivate });
  const tokens = state.tokens + (await tokensOf(model, [...content, text(reply)])) + turnTokens;
  return [{ ...state, messages: [...asked, { role: "assistant", content: reply }], tokens, pending: [] }, reply];
}

export async function roomLeft(state: State, model: Responder): Promise<number> {
  return model.context - state.tokens - (await tokensOf(model, state.pending));
}

export async function tokensOf(model: Responder, parts: Part<Uint8Array>[]): Promise<number> {
  return sum(
    await Promise.all(
      parts.map((part) => (part.type === "text" ? model.count(part.text) : model.countPicture(part.image))),
    ),
  );
}
