/** `hopgen`: cross-page questions for a folder of documents, by the DocSkill paper's Algorithm 1. */
import { relative } from "node:path";
import { z } from "zod";
import type { Desk } from "../agent/talk.ts";
import { Tools } from "../agent/tools.ts";
import { Random } from "../derive/synth/random.ts";
import type { Document } from "../documents/document.ts";
import { listDocuments } from "../documents/files.ts";
import { withDocument } from "../documents/parse.ts";
import { InputError, unlessMalformed } from "../errors.ts";
import { digest } from "../journal.ts";
import type { Model } from "../models/model.ts";
import { openResponder, type Responder } from "../models/responder.ts";
import { parseWithModel } from "../models/settings.ts";
import type { Reporting } from "../progress.ts";
import { Retriever } from "../search/retriever.ts";
import { loadEmbedder } from "../search/search.ts";
import { parse } from "../validate.ts";
import { Folder } from "../workshop/folder.ts";
import { labelledBy, openEvaluator } from "../workshop/models.ts";
import { type Hire, type Spending, Workshop } from "../workshop/workshop.ts";
import { candidatesOf, qualityOf, withoutDuplicates } from "./candidates.ts";
import { domainOf, edgeOf, profileOf, shortlist } from "./graph.ts";
import { pathsOf } from "./paths.ts";
import { type HopgenSettings, hopgenSettings } from "./settings.ts";

export interface HopgenOptions extends Omit<z.input<typeof hopgenSettings>, "model">, Reporting {
  /** PDFs, and folders of them. */
  files: string | string[];
  model?: string | Model;
}

type Counts = Record<string, number>;

export interface Generation extends Spending {
  /** The file for `curate` and `eval`. */
  data: string;
  questions: number;
  /** What was left after each stage, from `documents` to the questions that `passed` the threshold. */
  stages: Counts;
  byLanguage: Counts;
  byDomain: Counts;
  bySplit: Counts;
  /** Documents that could not be read. */
  errors: string[];
}

interface Studio {
  workshop: Workshop;
  generator: Responder;
  evaluator: Responder;
  embedder?: Model;
  settings: HopgenSettings;
  signal: AbortSignal;
}

export async function hopgen({
  files: given,
  signal: stop,
  onProgress,
  ...options
}: HopgenOptions): Promise<Generation> {
  const { settings, loaded } = parseWithModel(hopgenSettings, options, "hopgen");
  const files = await listDocuments(parse(z.array(z.string()).min(1), [given].flat(), "hopgen: files"));
  await using folder = await Folder.open(settings.out, ["questions", "graphs"], stop);
  const { signal } = folder;
  const reporting = { signal, onProgress };
  await using named = await openEvaluator(settings, reporting);
  await using generator = await openResponder({ ...settings, model: loaded ?? settings.model }, reporting);
  await using embedder = await loadEmbedder(settings, reporting);
  const evaluator = named ?? generator;
  const workshop = await Workshop.open([generator, evaluator], folder.jobs, settings, reporting);
  const studio = { workshop, generator, evaluator, embedder, settings, signal };

  const result = { questions: 0, stages: {}, byLanguage: {}, byDomain: {}, bySplit: {}, errors: [] as string[] };
  const seen = new Set<string>();
  const add = async (file: string, document: Document) => {
    const content = digest(document.source.bytes);
    if (seen.has(content)) return onProgress?.({ note: `${file} is a copy of an earlier document.` });
    seen.add(content);
    onProgress?.({ note: `${file}: ${document.pageCount} page(s)` });
    const { kept, stages, language, domain, ...graph } = await generateFor(document, content, studio);
    // By content, so that a document stays in its split whatever joins it.
    const split = new Random(`split/${content}`).chance(settings.testShare) ? "test" : "train";
    const pdf = relative(folder.path, file);
    const labels = { language, domain, split, ...labelledBy(generator, evaluator) };
    await folder.append(
      "questions",
      kept.map((each, place) => ({ id: `${content.slice(0, 12)}-${place + 1}`, pdf, ...each, ...labels })),
    );
    await folder.append("graphs", [{ pdf, ...labels, ...graph }]);
    result.questions += kept.length;
    count(result.stages, stages);
    count(result.byLanguage, { [language]: kept.length });
    count(result.byDomain, { [domain]: kept.length });
    count(result.bySplit, { [split]: kept.length });
  };
  for (const file of files) {
    if (!workshop.spending.isComplete) break;
    await withDocument(file, settings, (document) => add(file, document)).catch((error) => {
      if (!(error instanceof InputError)) throw error;
      result.errors.push(error.message);
    });
  }
  if (result.errors.length === files.length) throw new InputError(result.errors.join("\n"));
  workshop.requireReplies();
  await folder.publish();
  return { data: folder.file("questions"), ...result, ...workshop.spending };
}

async function generateFor(document: Document, content: string, studio: Studio) {
  const { workshop, generator, evaluator, embedder, settings, signal } = studio;
  const retriever = await Retriever.open(document, { signal, embedder });
  const tools = new Tools(document, retriever, generator, settings.neighbours, () => true);
  /** What `work` makes of each item, without those that it fails on. */
  const stage = async <Item, T>(
    task: string,
    items: Item[],
    work: (desk: Desk, item: Item, hire: Hire) => Promise<T | undefined>,
  ) => {
    const jobs = items.map((item) => ({
      key: [task, content, settings.ocr, settings.ocrLanguage, item],
      work: (hire: Hire) => unlessMalformed(work({ model: hire(generator), tools }, item, hire)),
    }));
    return (await workshop.run(task, jobs)).filter((each) => each !== undefined);
  };

  const pages = Array.from({ length: document.pageCount }, (_, place) => place + 1);
  const profiles = await stage("profiling pages", pages.length > 1 ? pages : [], profileOf);
  const [domain = "unknown"] = await stage("naming the domain", profiles.length > 0 ? [profiles] : [], domainOf);
  const pairs = await shortlist(retriever, profiles, settings.neighbours);
  const edges = await stage("linking pages", pairs, edgeOf);
  const paths = pathsOf(edges, settings.paths ?? pages.length, new Random(`${settings.seed}/${content}`));

  const language = settings.language ?? retriever.language;
  const orders = paths.map((path) => ({ path, language, candidates: settings.candidates }));
  const tries = await stage("writing questions", orders, (desk, order, hire) =>
    candidatesOf(desk, hire(evaluator), order.path, order),
  );
  const candidates = tries.flat().filter((each) => each !== null);
  const passed = candidates.filter((each) => qualityOf(each) >= settings.threshold);
  const lists = { pages, profiles, pairs, edges, paths, tries: tries.flat(), candidates, passed };
  const stages = {
    documents: 1,
    ...Object.fromEntries(Object.entries(lists).map(([name, list]) => [name, list.length])),
  };
  const rejected = candidates.filter((each) => !passed.includes(each));
  return { kept: withoutDuplicates(passed), stages, language, domain, profiles, edges, rejected };
}

function count(totals: Counts, more: Counts): void {
  for (const [name, value] of Object.entries(more)) totals[name] = (totals[name] ?? 0) + value;
}
