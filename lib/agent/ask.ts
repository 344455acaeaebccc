/** `ask`: an answer to a question about a document, with the pages and elements that it rests on. */
import type { z } from "zod";
import type { Document } from "../documents/document.ts";
import { withDocument } from "../documents/parse.ts";
import type { Model } from "../models/model.ts";
import { openResponder, type Responder, type Usage } from "../models/responder.ts";
import { parseWithModel } from "../models/settings.ts";
import type { Reporting } from "../progress.ts";
import { Retriever } from "../search/retriever.ts";
import { loadEmbedder } from "../search/search.ts";
import { querySchema } from "../search/settings.ts";
import { parse } from "../validate.ts";
import { advance, policyOf, start } from "./agent.ts";
import { cite } from "./cite.ts";
import { answerAtOnce } from "./one-shot.ts";
import { type AskSettings, askSettings } from "./settings.ts";
import { type Evidence, notAnswerable, type State, type Step } from "./state.ts";
import type { Desk } from "./talk.ts";
import { Tools } from "./tools.ts";

export interface AskOptions extends Omit<z.input<typeof askSettings>, "model">, Reporting {
  /** A hub id, a folder, a loaded model with its own adapter and settings, or the name of an endpoint's model. */
  model?: string | Model;
  /** Called for each step, as soon as it is done. */
  onStep?(step: Step): void;
}

export interface Answer {
  /** `Not answerable` where the model found none. */
  answer: string;
  found: boolean;
  /** The cited pages, from 1, and elements. All were shown to the model. */
  pages: number[];
  evidence: Evidence[];
  trajectory: Step[];
}

export async function ask(
  file: string | Uint8Array,
  question: string,
  options: AskOptions = {},
): Promise<Answer & { usage: Usage }> {
  const { onStep, signal, onProgress, ...rest } = options;
  const { settings, loaded } = parseWithModel(askSettings, rest, "ask");
  const asked = parse(querySchema, question, "The question");
  const reporting = { signal, onProgress };
  return withDocument(file, settings, async (document) => {
    await using model = await openResponder({ ...settings, model: loaded ?? settings.model }, reporting);
    await using embedder = await loadEmbedder(settings, reporting);
    const desk = await deskFor(document, model, settings, { ...reporting, embedder });
    return { ...(await answerAt(desk, asked, settings, onStep)), usage: model.usage };
  });
}

export async function deskFor(
  document: Document,
  model: Responder,
  { top }: AskSettings,
  options: Reporting & { embedder?: Model },
): Promise<Desk & { model: Responder }> {
  return {
    model,
    signal: options.signal,
    tools: new Tools(document, await Retriever.open(document, options), model, top),
  };
}

export async function answerAt(
  desk: Desk & { model: Responder },
  question: string,
  settings: AskSettings,
  onStep?: (step: Step) => void,
): Promise<Answer> {
  const { method = desk.model.isUntrained ? "fixed" : "agent" } = settings;
  const policy = policyOf(method, settings);

  let state: State = start(question, desk, policy);
  while (state.answer === undefined) {
    desk.signal?.throwIfAborted();
    const isOneShot = method === "retrieval" || method === "pages" || method === "text";
    state = await (isOneShot ? answerAtOnce(method, question, desk) : advance(state, desk, policy));
    onStep?.(state.trajectory.at(-1) as Step);
  }
  const { answer, trajectory } = state;
  return { answer, found: answer !== notAnswerable, ...cite(state, desk.tools.retriever), trajectory };
}
