/** Actions as the model writes them: a line with a name and perhaps an argument, such as `Inspect: page 3`. */
import type { Opening } from "../models/responder.ts";

export interface Action {
  name: string;
  argument: string;
}

/** The arguments that a name may have now. */
export interface Offer {
  name: string;
  arguments: "any" | string[];
}

const mostListed = 12;

export function renderAction({ name, argument }: Action): string {
  return argument ? `${name}: ${argument}` : name;
}

export function openingsOf(offers: Offer[]): Opening[] {
  return offers.flatMap(({ name, arguments: allowed }) =>
    allowed === "any"
      ? [{ text: `${name}:`, open: true }]
      : allowed.map((argument) => ({ text: renderAction({ name, argument }) })),
  );
}

/** There is no placeholder, because small models copy it. */
export function describeOffers(offers: Offer[]): string {
  const lines = offers.flatMap(({ name, arguments: allowed }) => {
    if (allowed === "any") return `${name}:`;
    const listed = allowed.slice(0, mostListed).map((argument) => renderAction({ name, argument }));
    return allowed.length > mostListed ? [...listed, `${name}: (or another)`] : listed;
  });
  return `Reply with one of these lines, and complete it if it ends in a colon.\n${lines.join("\n")}`;
}

/** The first line that is one of the offers. Hosted models add reasoning before it, and Markdown around it. */
export function parseAction(reply: string, offers: Offer[]): Action | undefined {
  const key = (text: string) => text.toLowerCase().replace(/[*`"]|^page|\.$|\s/g, "");
  for (const line of reply.split("\n")) {
    const [, word = "", colon, rest = ""] =
      /^[\s*`>#-]*(?:action\W+)?(\p{L}+)[*`]*\s*(:?)(?:\*\*)?\s*(.*?)`?\s*$/isu.exec(line) ?? [];
    const offer = offers.find(({ name }) => name.toLowerCase() === word.toLowerCase());
    if (!offer) continue;
    // Without a colon, what follows a name is prose. A bare name is a search for the question, but no answer.
    const free = colon || (rest === "" && offer.name !== "Answer") ? rest : undefined;
    const argument = offer.arguments === "any" ? free : offer.arguments.find((each) => key(each) === key(rest));
    if (argument !== undefined) return { name: offer.name, argument };
  }
  return undefined;
}
