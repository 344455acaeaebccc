/** dochop's library. Whatever a command does, one of these calls does too. */
import { type JobOptions, trainFromFiles } from "./job/train.ts";
import type { Row } from "./records/train.ts";
import type { Task, TrainingExample } from "./train/task.ts";
import { type TrainOptions, type TrainResult, trainTask } from "./train/train.ts";

export { type Answer, type AskOptions, ask } from "./agent/ask.ts";
export type { Evidence, Step } from "./agent/state.ts";
export { type ReportOptions, report } from "./app/report/report.ts";
export { type ServeOptions, type Server, serve } from "./app/server/serve.ts";
export { type CurateOptions, type Curation, curate } from "./curate/curate.ts";
export { type EvaluateOptions, type Evaluation, evaluate } from "./derive/evaluate.ts";
export type { Example } from "./derive/examples.ts";
export { score } from "./derive/score.ts";
export { synth } from "./derive/synth/index.ts";
export type { ParsedPage } from "./documents/document.ts";
export type { Element } from "./documents/layout/elements.ts";
export { type ParseOptions, parse } from "./documents/parse.ts";
export {
  DochopError,
  DownloadError,
  EndpointError,
  EngineError,
  InputError,
  MemoryError,
  ModelError,
  ReplyError,
} from "./errors.ts";
export { evaluateQuestions, type QuestionEvaluation, type QuestionOptions } from "./eval/evaluate.ts";
export { type Extraction, type ExtractOptions, extract } from "./extract/extract.ts";
export type { FieldResult } from "./extract/field.ts";
export type { Schema } from "./extract/schema.ts";
export { type Generation, type HopgenOptions, hopgen } from "./hopgen/hopgen.ts";
export { type Benchmark, bench } from "./machine/bench.ts";
export { type Diagnosis, doctor } from "./machine/doctor.ts";
export type { Adapter } from "./models/adapter.ts";
export type { Message } from "./models/chat.ts";
export { exportMerged } from "./models/export.ts";
export { type Conversation, loadModel, type Model } from "./models/model.ts";
export type { Assistant, Completion } from "./models/sample.ts";
export type { Progress } from "./progress.ts";
export type { Hit } from "./search/retriever.ts";
export { type SearchOptions, search } from "./search/search.ts";
export type { Reward } from "./train/task.ts";
/** The options of `train` on files. */
export type DeriveOptions = JobOptions;
export type { Task, TrainingExample, TrainOptions, TrainResult };

/** Trains on a task of your own, given as `examples`, or else on the file `data`: DocMIDE's examples or TRL's records. */
export function train<Example extends TrainingExample>(options: TrainOptions & Task<Example>): Promise<TrainResult>;
export function train(options: JobOptions): Promise<TrainResult>;
export function train<Labels = Row>(options: JobOptions<Labels>): Promise<TrainResult>;
export function train(options: (TrainOptions & Task) | JobOptions<never>): Promise<TrainResult> {
  if (!("examples" in options)) return trainFromFiles(options);
  const { examples, reward, assistant, evaluate, wholeTurns, ...settings } = options;
  return trainTask({ examples, reward, assistant, evaluate, wholeTurns }, settings);
}
