/** Trains on a file of DocMIDE's examples, or on the built-in synthetic one. */
import type { z } from "zod";
import { cacheFolder } from "../cache.ts";
import type { Reporting } from "../progress.ts";
import { withConfig } from "../train/config.ts";
import type { Task, TrainingExample } from "../train/task.ts";
import { type TrainResult, trainTask } from "../train/train.ts";
import { parse } from "../validate.ts";
import { evaluateOn } from "./evaluate.ts";
import { type Example, readExamples } from "./examples.ts";
import { mix } from "./mix.ts";
import { withPages } from "./pages.ts";
import { scoreCompletion } from "./rewards.ts";
import { deriveSettings } from "./settings.ts";
import { calculator, questionOf } from "./task.ts";
import { renderTrace } from "./trace.ts";

type Labelled = Example & TrainingExample;

export interface DeriveOptions extends Partial<z.input<typeof deriveSettings>>, Reporting {
  /** A bundled config's name, or a YAML or JSON file. The other options override it. */
  config?: string;
  /** Replaces DocMIDE's four rewards. */
  reward?: Task<Labelled>["reward"];
}

/** Its pages are one SmolVLM tile each. Change `folder` whenever synth's drawing changes. */
const builtIn = { folder: "example-1", count: 75, maxPixels: 512 * 512, maxTokens: 320, sftEpochs: 3 };

export async function trainDerivation({ signal, onProgress, reward, ...options }: DeriveOptions): Promise<TrainResult> {
  const {
    data: given,
    split,
    limit,
    derivedFields,
    syntheticPages,
    tillPages,
    plain,
    password,
    trim,
    ...settings
  } = parse(deriveSettings, await withConfig(options), options.config ?? "train");
  const data = given ?? (await drawBuiltIn({ signal, onProgress }));
  const read = async (which: Parameters<typeof readExamples>[1], most?: number) =>
    withPages((await readExamples(data, which)).slice(0, most), { password, trim, signal, onProgress });
  if (given === undefined) {
    settings.maxPixels ??= builtIn.maxPixels;
    settings[settings.stage === "sft" ? "epochs" : "coldStartEpochs"] ??= builtIn.sftEpochs;
  }
  const labelled = await read({ split, preferredSplit: "train" }, limit);
  const examples = await mix(labelled, { derivedFields, syntheticPages, tillPages }, settings, { signal, onProgress });
  const task: Task<Labelled> = {
    examples: examples.map((each) => ({
      ...each,
      messages: [questionOf({ ...each, images: each.pages }), { role: "assistant", content: renderTrace(each) }],
    })),
    reward: reward ?? ((completion, example) => scoreCompletion(example, completion)),
    assistant: plain ? undefined : calculator,
  };
  if (given === undefined) {
    const heldOut = await read({ split: "test" });
    // Lenient, to be fair to the model before training.
    const asking = { samples: 1, plain, maxTokens: builtIn.maxTokens, lenient: true };
    task.evaluate = async (model, reporting) =>
      (await evaluateOn(model, heldOut, { ...asking, ...reporting })).accuracy;
  }
  return trainTask(task, { ...settings, signal, onProgress });
}

async function drawBuiltIn({ signal, onProgress }: Reporting): Promise<string> {
  const { synth } = await import("./synth/index.ts");
  const { data } = await synth({ count: builtIn.count, simple: true, out: cacheFolder(builtIn.folder), signal });
  onProgress?.({ note: `No data given: using the built-in example, ${data}` });
  return data;
}
