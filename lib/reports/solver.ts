/** A script that plays the agent on synthetic reports. Like a model, it has only the conversation and the actions on offer. */
import { notAnswerable } from "../agent/state.ts";
import { InputError } from "../errors.ts";
import { partsOf } from "../models/chat.ts";
import type { Messages, Opening, ReplyForm } from "../models/responder.ts";
import type { Property } from "./languages.ts";
import { type Fact, factsIn, type Query, queryOf } from "./reading.ts";
import { nameIn } from "./report.ts";

interface Knowledge extends Query {
  /** What the script has written so far. */
  said: string[];
  /** Each quotation of a page, in order. */
  shown: { page: string; text: string }[];
  /** The question's facts that have been seen, and the first that has not. */
  facts: Fact[];
  missing?: { subject: string; property: Property };
}

/** It verifies only where the answer still fits within the paper's depth of 6. */
const mostActionsBeforeVerify = 4;
const action = /^(Locate|Retrieve|Inspect|Parse|Zoom|Integrate|Think|Verify)\b/;

export function solve(messages: Messages, { openings = [] }: Pick<ReplyForm, "openings">): string {
  const known = knowledgeOf(messages);
  const { said, shown, facts, missing, wording } = known;
  const skill = action.exec(said.at(-1) ?? "")?.[1];
  if (skill === "Integrate" || skill === "Think") return workingOf(known).join("\n");
  if (skill === "Verify") return missing && !isAbsent(known) ? `No: ${wantOf(known)}` : "Yes";
  if (skill !== "Inspect") return choose(known, openings);
  const here = factsIn(shown.at(-1)?.text ?? "", wording);
  const found = facts.filter((fact) => here.some((each) => lineOf(each, known) === lineOf(fact, known)));
  return `Found: ${found.map((fact) => lineOf(fact, known)).join("; ") || "-"}`;
}

function knowledgeOf(messages: Messages): Knowledge {
  const textsOf = (wanted: string) =>
    messages
      .filter(({ role }) => role === wanted)
      .map(({ content }) =>
        partsOf(content)
          .map((part) => (part.type === "text" ? part.text : ""))
          .join(""),
      );
  const heard = textsOf("user").join("\n");
  const question = /^Question: (.*)/m.exec(heard)?.[1] ?? "";
  const query = queryOf(question);
  if (!query) throw new InputError(`the script solves only the questions of \`synth --kind long\`, not "${question}"`);

  const shown = [...heard.matchAll(/<page (\d+)>(.*?)<\/page>/gs)].map(([, page = "", text = ""]) => ({ page, text }));
  const seen = shown.flatMap(({ text }) => factsIn(text, query.wording));
  const known: Knowledge = { ...query, said: textsOf("assistant"), shown, facts: [] };
  for (const { label, properties } of query.chains) {
    let subject = label;
    for (const property of properties) {
      const fact = seen.find((each) => each.subject === subject && each.property === property);
      if (!fact) {
        known.missing ??= { subject, property };
        break;
      }
      known.facts.push(fact);
      subject = fact.value;
    }
  }
  return known;
}

/** The best of the actions on offer. A search that has had that one gets a worse one, and so a pair to learn from. */
function choose(known: Knowledge, openings: Opening[]): string {
  const { said, facts, missing } = known;
  const isOver = !missing || isAbsent(known);
  const skills = said.flatMap((each) => action.exec(each)?.[1] ?? []);
  const hasWorked = /^(Integrate|Think|Verify)$/.test(skills.at(-1) ?? "");
  const look = (subject = "") => ["Inspect", "Parse"].map((name) => `${name}: page ${pageOf(subject, known)}`);
  const search = ["Locate", "Retrieve"].map((name) => `${name}: ${wantOf(known)}`);
  // An answer without working is the last value that was seen, which is right only for a lookup.
  const answer = `Answer: ${hasWorked ? workingOf(known).at(-1) : (facts.at(-1)?.value ?? notAnswerable)}`;
  const working = ["Integrate", "Think"];
  const verifying = skills.length <= mostActionsBeforeVerify ? ["Verify"] : [];
  const again = facts.toReversed().flatMap(({ subject }) => look(subject));

  const wishes = isOver
    ? [...working.filter(() => !hasWorked), ...verifying, answer, ...again, ...search]
    : [
        ...look(missing.subject),
        ...search,
        ...again,
        ...(canSearch(known, openings) ? [] : ["Inspect: page 1"]),
        ...working,
        answer,
      ];
  const isOffered = (wish: string) => openings.some(({ text, open }) => (open ? wish.startsWith(text) : wish === text));
  return wishes.find(isOffered) ?? openings[0]?.text ?? "";
}

function canSearch({ said }: Knowledge, openings: Opening[]): boolean {
  return [...said, ...openings.map(({ text }) => text)].some((each) => /^(Locate|Retrieve):/.test(each));
}

/** By its heading or its table's, or by the list of contents. */
function pageOf(label: string, { shown, wording }: Knowledge): string | undefined {
  const listed = new RegExp(`^${label}\\W+(\\d+)$`, "m");
  return (
    shown.find(({ text }) => text.startsWith(`\n${label}\n`) || text.includes(`${wording.item} | ${label}\n`))?.page ??
    shown.flatMap(({ text }) => listed.exec(text)?.[1] ?? [])[0]
  );
}

/** It was searched for by name, or the list of contents was read, and it has no page. */
function isAbsent(known: Knowledge): boolean {
  const { missing, said } = known;
  if (!missing || pageOf(missing.subject, known)) return false;
  return said.some((each) => each === "Inspect: page 1" || (action.test(each) && each.endsWith(wantOf(known))));
}

function wantOf({ missing, facts, wording }: Knowledge): string {
  const { subject, property } = missing ?? (facts.at(-1) as Fact);
  return `${subject} ${wording.properties[property]}`;
}

function lineOf({ subject, property, value }: Fact, { wording }: Query): string {
  return `${nameIn(subject)}, ${wording.properties[property]}: ${nameIn(value)}`;
}

/** The facts, any arithmetic, and last the answer. */
function workingOf(known: Knowledge): string[] {
  const { facts, missing, operation } = known;
  const lines = facts.map((fact) => lineOf(fact, known));
  if (missing) return [...lines, notAnswerable];
  const [a = 0, b = 0] = facts.map(({ value }) => Number(value));
  const [high, low] = [Math.max(a, b), Math.min(a, b)];
  const endings = {
    value: [facts.at(-1)?.value],
    sum: [`${a} + ${b} = ${a + b}`, a + b],
    difference: [`${high} - ${low} = ${high - low}`, high - low],
    larger: [`max(${a}, ${b}) = ${high}`, facts[a > b ? 0 : 1]?.subject],
  };
  return [...lines, ...endings[operation].map(String)];
}
