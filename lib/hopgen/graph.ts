/** What a generator says of a document's pages: their profiles, which depend on each other, and through which elements. */

import { evidenceOnly } from "../agent/agent.ts";
import { text } from "../agent/state.ts";
import type { Desk } from "../agent/talk.ts";
import { joined, quoted } from "../agent/tools.ts";
import { ReplyError } from "../errors.ts";
import type { Part } from "../models/chat.ts";
import type { ReplyForm } from "../models/responder.ts";
import type { Retriever } from "../search/retriever.ts";

export interface Profile {
  page: number;
  /** Its summary, entities and topics, in the model's words. */
  text: string;
  /** How many elements of each type the parser found. */
  layout: Record<string, number>;
}

export interface Edge {
  pages: [number, number];
  relation: string;
  /** One or more on each page. */
  elements: string[];
}

export const domains = [
  "Business and finance",
  "Government",
  "Academic",
  "Education",
  "Technical",
  "Medical",
  "Legal",
  "Media",
];

/** In tokens: what is shown of a page, and of each page of a pair. */
const [pageRoom, pairRoom] = [900, 500];
/** A page with fewer characters is shown as a picture too. */
const leastText = 200;

export function tell(
  { model, tools }: Desk,
  shown: Part<Uint8Array>[],
  prompt: string,
  form: ReplyForm,
): Promise<string> {
  const content = [text(`${evidenceOnly}\n`), ...shown, text(prompt)];
  return model.reply([{ role: "user", content }], { ...form, isPrivate: tools.document.isPrivate });
}

/** Undefined for a blank page. */
export async function profileOf(desk: Desk, page: number): Promise<Profile | undefined> {
  const { tools } = desk;
  const { elements, text: words } = await tools.document.page(page);
  if (elements.length === 0) return undefined;
  const { parts } = await (words.length < leastText
    ? tools.parse(page, "", 3 * pageRoom)
    : tools.excerpt(page, "", pageRoom));
  const prompt =
    "Describe this page in its own language, in three short lines.\n" +
    'Start them with "Summary:", "Entities:" for what it names, and "Topics:".';
  const reply = await tell(desk, parts, prompt, { openings: [{ text: "Summary:", open: true }], maxTokens: 96 });
  const layout: Profile["layout"] = {};
  for (const { type } of elements) layout[type] = (layout[type] ?? 0) + 1;
  return { page, text: reply.slice(0, 1000), layout };
}

export async function domainOf(desk: Desk, profiles: Profile[]): Promise<string> {
  const prompt = `Which domain is this document from? Reply with one of these: ${domains.join(", ")}.`;
  const openings = domains.map((each) => ({ text: each }));
  const reply = await tell(desk, profiles.slice(0, 4).map(shownProfile), prompt, { openings, maxTokens: 8 });
  const domain = domains.find((each) => reply.toLowerCase().includes(each.toLowerCase()));
  if (!domain) throw new ReplyError("The generator named no domain.");
  return domain;
}

/** Each page with the few that the retriever finds for its profile, so that the pairs grow as the pages do. */
export async function shortlist(
  retriever: Retriever,
  profiles: Profile[],
  neighbours: number,
): Promise<[Profile, Profile][]> {
  const byPage = new Map(profiles.map((profile) => [profile.page, profile]));
  const pairs = new Map<string, [Profile, Profile]>();
  for (const profile of profiles) {
    const hits = await retriever.search(profile.text.replace(/\b(summary|entities|topics):/gi, ""), neighbours + 1);
    for (const other of hits
      .flatMap(({ page }) => (page === profile.page ? [] : (byPage.get(page) ?? [])))
      .slice(0, neighbours)) {
      const pair: [Profile, Profile] = profile.page < other.page ? [profile, other] : [other, profile];
      pairs.set(pair.map(({ page }) => page).join(), pair);
    }
  }
  return [...pairs.values()];
}

/** An edge needs a dependency between the profiles, and then elements on both pages that bear it out. */
export async function edgeOf(desk: Desk, pair: [Profile, Profile]): Promise<Edge | undefined> {
  const [first, second] = pair;
  const question =
    "Does one of these pages explain, continue, refer to or give figures for something on the other? A shared topic is not enough.\n" +
    'Reply "Yes:" and the link in a few words, or "No".';
  const verdict = await tell(desk, pair.map(shownProfile), question, {
    openings: [{ text: "Yes:", open: true }, { text: "No" }],
    maxTokens: 32,
  });
  const relation = /^\W*yes\b\W*(.*)/i.exec(verdict)?.[1];
  if (relation === undefined) return undefined;

  const views = await Promise.all([
    desk.tools.excerpt(first.page, second.text, pairRoom),
    desk.tools.excerpt(second.page, first.text, pairRoom),
  ]);
  const [here = [], there = []] = views.map(({ evidence }) => evidence.map(({ id }) => id));
  const prompt = `The pages are linked: ${relation}\nReply with the ids of the elements that show it, one or two from each page, or with "None".`;
  // A small model takes "None" whenever it can, so a local one has to choose. The evaluator has the last word.
  const openings = here.flatMap((a) => there.map((b) => ({ text: `${a}, ${b}` })));
  const named = idsIn(await tell(desk, joined(views).parts, prompt, { openings, maxTokens: 16 }));
  const sides = [here, there].map((ids) => ids.filter((id) => named.includes(id)).slice(0, 2));
  return sides.every((side) => side.length > 0)
    ? { pages: [first.page, second.page], relation, elements: sides.flat() }
    : undefined;
}

export function idsIn(reply: string): string[] {
  return [...new Set(reply.match(/\bp\d+e\d+\b/g))];
}

function shownProfile({ page, text: words, layout }: Profile): Part<Uint8Array> {
  const counts = Object.entries(layout).map(([type, count]) => `${count} ${type}`);
  return text(quoted(page, [words, `Layout: ${counts.join(", ")}`]));
}
