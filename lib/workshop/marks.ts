/** Has a model give 0, 0.5 or 1 for each of a few criteria. */
import { text } from "../agent/state.ts";
import { ReplyError } from "../errors.ts";
import type { Part } from "../models/chat.ts";
import type { Speaker } from "../models/responder.ts";

const marks = ["1", "0.5", "0"];

/** `criteria` holds what earns each a 1, and `shown` what is to be marked. */
export async function mark<Name extends string>(
  model: Speaker,
  shown: Part<Uint8Array>[],
  criteria: Record<Name, string>,
  isPrivate: boolean,
): Promise<Record<Name, number>> {
  const names = Object.keys(criteria) as Name[];
  const prompt = [
    "Give 1 for each criterion that is met, 0.5 if it is partly met, and 0 if it is not.",
    ...names.map((name) => `- ${name}: ${criteria[name]}`),
    "End with a line for each criterion, which holds its name, a colon and its mark.",
  ].join("\n");
  const replies = names.reduce(
    (starts, name) => starts.flatMap((start) => marks.map((each) => `${start}\n${name}: ${each}`)),
    [""],
  );
  const form = { openings: replies.map((each) => ({ text: each.trim() })), maxTokens: 64, isPrivate };
  const reply = await model.reply([{ role: "user", content: [...shown, text(prompt)] }], form);
  const given = names.map((name) => {
    // The last one counts, since reasons may come first.
    const found = [...reply.matchAll(new RegExp(`\\b${name}[^\\w\\n.-]+(\\d+(?:\\.\\d+)?)`, "gi"))].at(-1)?.[1];
    if (marks.includes(String(Number(found)))) return [name, Number(found)];
    throw new ReplyError(`The evaluator gave no mark for ${name}, but ${JSON.stringify(reply.slice(0, 200))}.`);
  });
  return Object.fromEntries(given);
}
