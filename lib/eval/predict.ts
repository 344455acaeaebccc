/** Has a model answer a benchmark's questions, a document at a time, or transcribe its pages. */
import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join, parse as parsePath } from "node:path";
import pLimit from "p-limit";
import { answerAt, deskFor } from "../agent/ask.ts";
import { replyTokens } from "../agent/skills.ts";
import { bareAnswer, text } from "../agent/state.ts";
import type { Document } from "../documents/document.ts";
import { toPng } from "../documents/image.ts";
import { withDocument } from "../documents/parse.ts";
import { InputError, ReplyError } from "../errors.ts";
import { digest, type Journal } from "../journal.ts";
import type { Responder } from "../models/responder.ts";
import type { Reporting } from "../progress.ts";
import { loadEmbedder } from "../search/search.ts";
import { writeWhole } from "../write-whole.ts";
import type { Benchmark, Question } from "./question.ts";
import type { Outcome } from "./report.ts";
import type { QuestionSettings } from "./settings.ts";

/** Conversations that run together, and so share the engine's passes. The engine keeps about this many long ones computed. */
const atOnce = 4;

export async function predict(
  { questions, isPictures }: Benchmark,
  model: Responder,
  settings: QuestionSettings,
  { journal, signal, onProgress }: Reporting & { journal: Journal<Outcome> },
): Promise<Outcome[]> {
  const { method, without, steps, top, retriever, ocr, ocrLanguage } = settings;
  const job = journal.file
    ? digest(await model.digest(), JSON.stringify([method, without, steps, top, retriever, ocr, ocrLanguage]))
    : "";
  await using embedder = await loadEmbedder(settings, { signal, onProgress });
  const outcomes = new Map<Question, Outcome>();
  const isPlain = isPictures && method === undefined;

  const answerAll = async (document: Document, own: Question[]) => {
    const desk = isPlain ? undefined : await deskFor(document, model, settings, { signal, onProgress, embedder });
    const content = digest(job, document.source.bytes);
    await inParallel(own, Math.max(atOnce, settings.concurrency), async (each) => {
      const key = digest(content, each.question);
      const answering = () =>
        desk
          ? answerAt(desk, each.question, settings)
          : look(document, model, `${each.question}\nGive a very brief answer.`, replyTokens, signal).then((reply) => ({
              answer: bareAnswer(reply),
            }));
      const outcome = journal.get(key) ?? (await answering().catch(asOutcome));
      if (!journal.get(key)) await journal.set(key, outcome);
      outcomes.set(each, outcome);
      onProgress?.({ task: "answering", done: outcomes.size, total: questions.length });
    });
  };
  await inParallel([...byDocument(questions)], isPlain ? atOnce : 1, ([file, own]) =>
    withDocument(file, settings, (document) => answerAll(document, own)),
  );
  return questions.map((each) => outcomes.get(each) as Outcome);
}

/** A Markdown file for each picture, as OmniDocBench's scorer reads them. Those that exist are kept, so it resumes. */
export async function transcribe(
  pictures: string[],
  out: string,
  model: Responder,
  { signal, onProgress }: Reporting,
): Promise<void> {
  await mkdir(out, { recursive: true });
  let done = 0;
  await inParallel(pictures, atOnce, async (picture) => {
    const file = join(out, `${parsePath(picture).name}.md`);
    const prompt =
      "Convert this page to Markdown, in reading order. Write tables as HTML, and formulas as LaTeX between $$ signs.";
    if (!existsSync(file))
      await writeWhole(
        file,
        await withDocument(picture, {}, (document) => look(document, model, prompt, 4096, signal)),
      );
    onProgress?.({ task: "transcribing", done: ++done, total: pictures.length });
  });
}

/** The picture and the prompt, with no parser, retriever or agent: it measures the model alone. */
async function look(
  { source, isPrivate }: Document,
  model: Responder,
  prompt: string,
  maxTokens: number,
  signal?: AbortSignal,
): Promise<string> {
  const content = [{ type: "image" as const, image: await toPng(await source.render(1)) }, text(prompt)];
  return model.reply([{ role: "user", content }], { maxTokens, signal, isPrivate });
}

/** A missing document is found before any question is answered. */
export function byDocument(questions: Question[]): Map<string | Uint8Array, Question[]> {
  const found = new Map<string | Uint8Array, Question[]>();
  for (const each of questions) {
    const { id, document } = each;
    if (!document) throw new InputError(`Question ${id} has neither a document nor a prediction.`);
    if (typeof document === "string" && !found.has(document) && !existsSync(document))
      throw new InputError(`Question ${id}: ${document} does not exist. Name the documents' folder with --documents.`);
    found.getOrInsert(document, []).push(each);
  }
  return found;
}

function asOutcome(error: unknown): Outcome {
  if (error instanceof ReplyError) return { answer: "", pages: [], trajectory: [], error: error.message };
  throw error;
}

/** After a failure nothing more starts, and what is under way ends before the failure is thrown. */
export async function inParallel<T>(items: T[], most: number, work: (item: T) => Promise<unknown>): Promise<void> {
  const failures: unknown[] = [];
  await pLimit(most).map(items, (item) => failures.length > 0 || work(item).catch((error) => failures.push(error)));
  if (failures.length > 0) throw failures[0];
}
