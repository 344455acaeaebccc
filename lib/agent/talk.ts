/** One exchange with the model, and the room that a conversation has left. */

import type { Part } from "../models/chat.ts";
import type { Messages, ReplyForm, Speaker } from "../models/responder.ts";
import { sum } from "../numbers.ts";
import { type State, text } from "./state.ts";
import type { Tools } from "./tools.ts";

/** What a skill works with. */
export interface Desk {
  model: Speaker;
  tools: Tools;
  signal?: AbortSignal;
}

/** What a chat template puts around a message and its reply, at most. */
const turnTokens = 24;

/** `tidy` turns a hosted model's reply into what the openings would have had a local one write. */
type Form = Omit<ReplyForm, "signal" | "isPrivate"> & { tidy?(reply: string): string };

/** Sends whatever is pending, followed by `prompt`. With `reply`, the model is not asked. */
export async function exchange(
  state: State,
  { model, tools, signal }: Desk,
  prompt: string,
  { given, ...form }: (Form | { reply: string }) & { given?: string },
): Promise<[State, string]> {
  const content = [...state.pending, text(prompt)];
  const asked: Messages = [...state.messages, { role: "user", content }];
  const isPrivate = tools.document.isPrivate;
  const reply = "reply" in form ? form.reply : await model.reply(asked, { ...form, signal, isPrivate }).then(form.tidy);
  const tokens = state.tokens + (await tokensOf(model, [...content, text(reply)])) + turnTokens;
  const messages: Messages = [...asked, { role: "assistant", content: reply, ...(given && { given }) }];
  return [{ ...state, messages, tokens, pending: [] }, reply];
}

export async function roomLeft(state: State, model: Speaker): Promise<number> {
  return model.context - state.tokens - (await tokensOf(model, state.pending));
}

export async function tokensOf(model: Speaker, parts: Part<Uint8Array>[]): Promise<number> {
  return sum(
    await Promise.all(
      parts.map((part) => (part.type === "text" ? model.count(part.text) : model.countPicture(part.image))),
    ),
  );
}
