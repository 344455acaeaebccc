/** Trains on a file of DocMIDE's examples, or on the built-in synthetic one. */
import type { z } from "zod";
import { cacheFolder } from "../cache.ts";
import { InputError } from "../errors.ts";
import type { Reporting } from "../progress.ts";
import type { Task, TrainingExample } from "../train/task.ts";
import { type TrainResult, trainTask } from "../train/train.ts";
import { corrupted } from "./corrupt.ts";
import { evaluateOn } from "./evaluate.ts";
import { type Example, readExamples } from "./examples.ts";
import { mix } from "./mix.ts";
import { type WithPages, withPages } from "./pages.ts";
import { scoreCompletion } from "./rewards.ts";
import { askingSettings, type deriveSettings } from "./settings.ts";
import { Random } from "./synth/random.ts";
import { calculator, questionOf } from "./task.ts";
import { renderTrace, type Trace } from "./trace.ts";

type Labelled = Example & TrainingExample;

interface DeriveOptions extends z.output<typeof deriveSettings>, Reporting {
  /** Replaces DocMIDE's four rewards. */
  reward?: Task<Labelled>["reward"];
}

/** Its pages are one SmolVLM tile each. Change `folder` whenever synth's pages or labels change. */
const builtIn = { folder: "example-2", count: 75, maxPixels: 512 * 512, maxTokens: 320, sftEpochs: 3 };

export async function trainDerivation({ signal, onProgress, reward, ...options }: DeriveOptions): Promise<TrainResult> {
  const {
    data: given,
    split,
    limit,
    evalSplit = options.evalSteps && given !== undefined ? "validation" : undefined,
    derivedFields,
    syntheticPages,
    tillPages,
    plain,
    password,
    trim,
    ...settings
  } = options;
  const data = given ?? (await drawBuiltIn({ signal, onProgress }));
  const read = async (which: Parameters<typeof readExamples>[1], most?: number) =>
    withPages((await readExamples(data, which)).slice(0, most), { password, trim, signal, onProgress });
  if (given === undefined) {
    settings.maxPixels ??= builtIn.maxPixels;
    settings[settings.stage === "sft" ? "epochs" : "coldStartEpochs"] ??= builtIn.sftEpochs;
  }
  const labelled = await read({ split, preferredSplit: "train" }, limit);
  const heldOut = (evalSplit || given === undefined) && (await read({ split: evalSplit ?? "test" }));
  if (heldOut && evalSplit && heldOut[0]?.split === labelled[0]?.split)
    throw new InputError(`The split "${evalSplit}" is trained on, so it is not held out.`);
  const examples = await mix(labelled, { derivedFields, syntheticPages, tillPages }, settings, { signal, onProgress });
  const task: Task<Labelled> = {
    examples: examples.map((each, index) => ({
      ...each,
      ...conversationOf(each, settings.stage === "dpo" && new Random(`${settings.seed}/${index}`)),
    })),
    reward: reward ?? ((completion, example) => scoreCompletion(example, completion)),
    assistant: plain ? undefined : calculator,
  };
  if (heldOut) {
    // On the built-in example it is lenient, to be fair to the model before training.
    const limits = given === undefined ? { maxTokens: builtIn.maxTokens, lenient: true } : { lenient: plain };
    const asking = { ...askingSettings.parse({ plain }), ...limits };
    task.evaluate = (model, reporting) => evaluateOn(model, heldOut, { ...asking, ...reporting });
  }
  return trainTask(task, { ...settings, signal, onProgress });
}

/** With `random`, a pair: the label against a corrupted copy. */
function conversationOf(example: WithPages, random: Random | false): TrainingExample {
  const question = questionOf({ ...example, images: example.pages });
  const reply = (trace: Trace) => ({ role: "assistant" as const, content: renderTrace(trace) });
  if (!random) return { messages: [question, reply(example)] };
  return { messages: [question], chosen: [reply(example)], rejected: [reply(corrupted(example, random))] };
}

async function drawBuiltIn({ signal, onProgress }: Reporting): Promise<string> {
  const { synth } = await import("./synth/index.ts");
  const { data } = await synth({ count: builtIn.count, simple: true, out: cacheFolder(builtIn.folder), signal });
  onProgress?.({ note: `No data given: using the built-in example, ${data}` });
  return data;
}
