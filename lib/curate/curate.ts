/** `curate`: scored trajectories for questions, and from them the data for SFT and DPO. */
import type { z } from "zod";
import { policyOf } from "../agent/agent.ts";
import { Tools } from "../agent/tools.ts";
import { withDocument } from "../documents/parse.ts";
import { chooseDevice, defaultModel } from "../engine/device.ts";
import { InputError } from "../errors.ts";
import { mean } from "../eval/metrics.ts";
import { byDocument } from "../eval/predict.ts";
import type { Question } from "../eval/question.ts";
import { readBenchmark } from "../eval/read.ts";
import { digest } from "../journal.ts";
import { openCheckpoint } from "../models/checkpoint.ts";
import type { Model } from "../models/model.ts";
import { openResponder, type Responder } from "../models/responder.ts";
import { conversationMaxPixels, LocalRuler } from "../models/ruler.ts";
import { parseWithModel } from "../models/settings.ts";
import { sum } from "../numbers.ts";
import type { Reporting } from "../progress.ts";
import { Retriever } from "../search/retriever.ts";
import { loadEmbedder } from "../search/search.ts";
import { Folder } from "../workshop/folder.ts";
import { labelledBy, openEvaluator } from "../workshop/models.ts";
import { type Hire, type Spending, Workshop } from "../workshop/workshop.ts";
import { returnOf } from "./evaluators.ts";
import { type Cast, explore } from "./explore.ts";
import { demonstrationsOf, diversityOf, pairsOf } from "./records.ts";
import { type CurateSettings, curateSettings } from "./settings.ts";

export interface CurateOptions extends Omit<z.input<typeof curateSettings>, "model">, Reporting {
  model?: string | Model;
}

export interface Curation extends Spending {
  /** The files for `train --stage sft` and `--stage dpo`. */
  sft: string;
  dpo: string;
  questions: number;
  /** The questions whose every rollout met a failed or malformed reply. */
  lostQuestions: number;
  demonstrations: number;
  pairs: number;
  /** The share of questions with a right trajectory. */
  successRate: number;
  /** Different sequences of skills as a share of a question's rollouts, on average. */
  sequenceDiversity: number;
  pairsPerQuestion: number;
}

export async function curate({ signal, onProgress, ...options }: CurateOptions): Promise<Curation> {
  const { settings, loaded } = parseWithModel(curateSettings, options, "curate");
  const { scripted, endpoint, adapter, model = loaded } = settings;
  if (scripted && (model ?? endpoint ?? adapter))
    throw new InputError("curate: the script is the generator. Name the model to be trained as `student`.");
  policyOf(settings.method, settings);
  const questions = await readQuestions(settings);
  const documents = byDocument(questions);

  await using folder = await Folder.open(settings.out, ["trajectories", "sft", "dpo"], signal);
  const reporting = { signal: folder.signal, onProgress };
  await using named = await openEvaluator(settings, reporting);
  await using generator = scripted ? undefined : await openResponder({ ...settings, model }, reporting);
  await using embedder = await loadEmbedder(settings, reporting);
  // A small model would pass its own wrong answers.
  const evaluator = named ?? (endpoint ? generator : undefined);
  const student = await studentOf(settings, generator, reporting);
  const workshop = await Workshop.open([generator ?? [], evaluator ?? []].flat(), folder.jobs, settings, reporting);

  const recipe = recipeOf(settings, student);
  const labelled = labelledBy(generator, evaluator);
  const tallies: { demonstrations: number; pairs: number; diversity?: number }[] = [];
  for (const [file, own] of documents) {
    if (!workshop.spending.isComplete) break;
    const results = await withDocument(file, settings, async (document) => {
      const retriever = await Retriever.open(document, { signal: reporting.signal, embedder });
      const tools = new Tools(document, retriever, student, settings.top);
      const content = digest(document.source.bytes);
      const jobs = own.map((question) => ({
        key: [recipe, content, question.question, question.answers, question.pages, question.elements],
        work: (hire: Hire) => explore(question, tools, { generator, evaluator, student }, hire, settings),
      }));
      return workshop.run("searching", jobs, { before: tallies.length, total: questions.length });
    });
    for (const [place, trajectories] of results.entries()) {
      const { id, question } = own[place] as Question;
      const curated = { version: 1, question: id, max_pixels: student.maxPixels, ...labelled };
      const [sft, dpo] = [demonstrationsOf(trajectories), pairsOf(trajectories)];
      const outlines = trajectories.map(({ messages, ...each }) => ({ ...each, return: returnOf(each.scores) }));
      await folder.append("trajectories", [{ curated, question, trajectories: outlines }]);
      const marked = (record: object) => ({ curated, ...record });
      await folder.append("sft", sft.map(marked));
      await folder.append("dpo", dpo.map(marked));
      tallies.push({ demonstrations: sft.length, pairs: dpo.length, diversity: diversityOf(trajectories) });
    }
  }
  workshop.requireReplies();
  await folder.publish();

  const total = (key: "demonstrations" | "pairs") => sum(tallies.map((tally) => tally[key]));
  return {
    sft: folder.file("sft"),
    dpo: folder.file("dpo"),
    questions: tallies.length,
    lostQuestions: tallies.filter(({ diversity }) => diversity === undefined).length,
    demonstrations: total("demonstrations"),
    pairs: total("pairs"),
    successRate: mean(tallies.map(({ demonstrations }) => Number(demonstrations > 0))) ?? 0,
    sequenceDiversity: mean(tallies.map(({ diversity }) => diversity)) ?? 0,
    pairsPerQuestion: mean(tallies.map(({ pairs }) => pairs)) ?? 0,
    ...workshop.spending,
  };
}

async function readQuestions({ data, documents, split, limit }: CurateSettings): Promise<Question[]> {
  const benchmark = await readBenchmark(data, { documents, split, preferredSplit: "train" });
  if (Array.isArray(benchmark)) throw new InputError(`${data} holds no questions.`);
  return benchmark.questions.slice(0, limit);
}

/** Tools fill a prompt by the student's tokens, so that it is trained on just what `ask` will show it. */
async function studentOf(
  settings: CurateSettings,
  generator: Responder | undefined,
  { signal }: Reporting,
): Promise<Cast["student"]> {
  if (generator && !settings.endpoint && !settings.student) return generator;
  const { student = defaultModel(chooseDevice(settings.device)), maxPixels = conversationMaxPixels } = settings;
  const checkpoint = await openCheckpoint(student, { signal });
  const context = Math.min(settings.context, generator?.context ?? settings.context);
  const ruler = new LocalRuler(checkpoint, await checkpoint.loadProcessor(), { ...settings, context }, maxPixels);
  return Object.assign(ruler, { name: checkpoint.id });
}

/** The settings that could change a question's trajectories. */
function recipeOf(settings: CurateSettings, { name, context, seesPictures, maxPixels }: Cast["student"]) {
  const { search, simulations, branches, depth, exploration, method, without, steps } = settings;
  const { scripted, top, retriever, ocr, ocrLanguage } = settings;
  return [
    [search, simulations, branches, depth, exploration, method, without, steps, scripted],
    [top, retriever, ocr, ocrLanguage, name, context, seesPictures, maxPixels],
  ];
}
