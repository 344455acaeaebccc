/** What a report needs of a run's folder. The run may still be training. */
import { existsSync } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import { InputError } from "../../errors.ts";
import { readText } from "../../json-lines.ts";
import { CHECKS, Check, CONFIG, Config, METRICS } from "../../train/run-folder.ts";
import { parseJson } from "../../validate.ts";

const figure = z.number().nullish();
const figures = z.record(z.string(), z.number());
const Line = z.object({
  stage: z.string(),
  step: z.int(),
  tokens: z.number(),
  seconds: figures,
  rewardParts: figures.optional(),
  loss: figure,
  reward: figure,
  length: figure,
  margin: figure,
  peakBytes: figure,
  tensorBytes: figure,
});

const Accuracy = z.object({ accuracy: z.number(), count: z.int(), interval: z.tuple([z.number(), z.number()]) });
const Prediction = z.object({
  id: z.string(),
  images: z.array(z.string()),
  page: z.int().optional(),
  key: z.string(),
  label: z.string(),
  completion: z.string(),
  correct: z.boolean(),
  confidence: z.number(),
  miss: z.string().optional(),
  fault: z.string().optional(),
});
const Evaluation = Accuracy.extend({
  version: Config.shape.version,
  byKind: z.record(z.string(), Accuracy),
  predictions: z.array(Prediction),
});

export type Line = z.output<typeof Line>;
export type Accuracy = z.output<typeof Accuracy>;
export type Prediction = z.output<typeof Prediction>;
export type Evaluation = z.output<typeof Evaluation> & { name: string };

export interface Run {
  name: string;
  settings: Record<string, unknown>;
  lines: Line[];
  checks: Check[];
  evaluations: Evaluation[];
}

export async function readRun(folder: string): Promise<Run> {
  const config = join(folder, CONFIG);
  if (!existsSync(config)) throw new InputError(`${folder} is not a run's folder: it has no ${CONFIG}.`);
  const evaluations: Evaluation[] = [];
  for (const name of (await readdir(folder)).filter((each) => each.endsWith(".json")).sort()) {
    const file = join(folder, name);
    const text = await readText(file);
    // Another task's evaluation has only its accuracy in common with these.
    if (text.includes('"byKind"') && text.includes('"misses"'))
      evaluations.push({ name: file, ...parseJson(Evaluation, text, file) });
  }
  return {
    name: folder,
    settings: parseJson(Config, await readText(config), config).settings,
    lines: await readLog(join(folder, METRICS), Line),
    checks: await readLog(join(folder, CHECKS), Check),
    evaluations,
  };
}

/** What follows the last line break is still being written. */
async function readLog<T>(file: string, schema: z.ZodType<T>): Promise<T[]> {
  const lines = existsSync(file) ? (await readText(file)).split("\n").slice(0, -1) : [];
  return lines.map((line, index) => parseJson(schema, line, `${file}:${index + 1}`));
}
