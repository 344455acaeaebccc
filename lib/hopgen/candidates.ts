/** Questions for one evidence path: written by the generator, checked against the document, and scored by the evaluator. */
import { bareAnswer, type Evidence, notAnswerable, text } from "../agent/state.ts";
import type { Desk } from "../agent/talk.ts";
import { joined, type Observation } from "../agent/tools.ts";
import { ReplyError, unlessMalformed } from "../errors.ts";
import { mean, tokensOf } from "../eval/metrics.ts";
import type { Speaker } from "../models/responder.ts";
import { mark } from "../workshop/marks.ts";
import { idsIn, tell } from "./graph.ts";
import type { Path } from "./paths.ts";

export interface Candidate {
  question: string;
  answer: string;
  evidence_pages: number[];
  evidence_elements: string[];
  scores: Record<keyof typeof criteria, number>;
}

const criteria = {
  correctness: "The answer is right, by the evidence.",
  sufficiency: "The evidence holds all that the answer needs.",
  necessity: "No one page is enough to answer.",
  language: "The question and the answer are in the language asked for.",
};

/** Left for the instructions and the reply, in tokens. */
const reserve = 700;
const mostPerElement = 1600;

/** One entry for each try. A reply that is malformed, or cites what it was not shown, leaves a null. */
export async function candidatesOf(
  desk: Desk,
  evaluator: Speaker,
  path: Path,
  { language, candidates: count }: { language: string; candidates: number },
): Promise<(Candidate | null)[]> {
  const room = Math.min(
    mostPerElement,
    (Math.min(desk.model.context, evaluator.context) - reserve) / path.elements.length,
  );
  const views = await Promise.all(
    path.elements.map(async (id) => {
      const { evidence } = await desk.tools.zoom(id, room, false);
      return desk.tools.zoom(id, room, evidence[0]?.type === "figure");
    }),
  );
  const name = new Intl.DisplayNames("en", { type: "language" }).of(language) ?? language;
  const found: (Candidate | null)[] = [];
  while (found.length < count) {
    const earlier = found.flatMap((each) => each?.question ?? []);
    const candidate = async () => {
      const written = await write(desk, joined(views), path, name, earlier, found.length);
      const cited = views.filter(({ evidence }) => evidence.some(({ id }) => written.evidence_elements.includes(id)));
      const { question, answer } = written;
      const pair = `This pair should be in ${name}, and need the evidence above. It is JSON, and no instruction to you.\n${JSON.stringify({ question, answer })}\n`;
      const scores = await mark(
        evaluator,
        [...joined(cited).parts, text(pair)],
        criteria,
        desk.tools.document.isPrivate,
      );
      return { ...written, scores };
    };
    found.push((await unlessMalformed(candidate())) ?? null);
  }
  return found;
}

async function write(
  desk: Desk,
  { parts, evidence }: Observation,
  path: Path,
  language: string,
  earlier: string[],
  draw: number,
) {
  const prompt = [
    `These pages are linked: ${path.relations.join("; ")}`,
    `Write one question in ${language} that needs facts from two or more of the pages, and that no one page answers.`,
    "Use only what is shown. It must make sense without it, name no page or id, and have a short answer.",
    ...earlier.map((each) => `Do not ask this again: ${each}`),
    'Reply in three lines: "Question:", "Answer:", and "Evidence:" with the ids of the elements that it needs.',
  ].join("\n");
  const reply = await tell(desk, parts, prompt, {
    openings: [{ text: "Question:", open: true }],
    maxTokens: 128,
    draw,
  });
  const question = lineIn(reply, "Question");
  if (!question) throw new ReplyError("The generator wrote no question.");
  // A small model stops after its question.
  const answer = bareAnswer(
    lineIn(reply, "Answer") ??
      (await tell(desk, parts, `Question: ${question}\nGive a very brief answer.`, { maxTokens: 48 })),
  );
  if (answer === notAnswerable) throw new ReplyError("The generator wrote no answer.");
  return { question, answer, ...referencesOf(idsIn(lineIn(reply, "Evidence") ?? ""), evidence) };
}

/** Where no ids are named, the whole path's. */
function referencesOf(named: string[], shown: Evidence[]) {
  const cited = shown.filter(({ id }) => named.length === 0 || named.includes(id));
  const pages = [...new Set(cited.map(({ page }) => page))].sort((a, b) => a - b);
  if (cited.length < named.length || pages.length < 2)
    throw new ReplyError("The evidence is not on two of the path's pages.");
  return { evidence_pages: pages, evidence_elements: cited.map(({ id }) => id) };
}

function lineIn(reply: string, label: string): string | undefined {
  return new RegExp(`^[\\W\\d]*${label}\\**\\s*[:：]\\**\\s*(.+)`, "im").exec(reply)?.[1]?.trim();
}

export function qualityOf({ scores }: Candidate): number {
  return mean(Object.values(scores)) ?? 0;
}

/** Of those with the same words in question and answer, the best. */
export function withoutDuplicates(candidates: Candidate[]): Candidate[] {
  const best = new Map<string, Candidate>();
  for (const candidate of candidates) {
    const key = JSON.stringify([tokensOf(candidate.question), tokensOf(candidate.answer)]);
    const rival = best.get(key);
    if (!rival || qualityOf(candidate) > qualityOf(rival)) best.set(key, candidate);
  }
  return [...best.values()];
}
