/** The built-in example of `train --stage dpo`: an agent for synthetic reports, taught by a script and with no teacher model. */
import { join, resolve } from "node:path";
import type { z } from "zod";
import { cacheFolder } from "../cache.ts";
import { curate } from "../curate/curate.ts";
import { synth } from "../derive/synth/index.ts";
import { chooseDevice } from "../engine/device.ts";
import { InputError } from "../errors.ts";
import { evaluateQuestions } from "../eval/evaluate.ts";
import { digest } from "../journal.ts";
import { chooseBase } from "../models/model.ts";
import type { Reporting } from "../progress.ts";
import { isOneOfSeveral } from "../train/place.ts";
import type { TrainResult } from "../train/train.ts";
import type { jobSettings } from "./settings.ts";
import { trainFromFiles } from "./train.ts";

/** Its pictures are one SmolVLM tile each. Change `folder` whenever the reports or the script change. */
const example = { folder: "example-long-1", reports: 15, maxPixels: 512 * 512, searched: 12, tested: 24 };

/** No search: the script's own way to each answer, however many actions that takes. */
export const scriptAlone = { search: "best-of-n", simulations: 1, depth: 9 } as const;

export async function trainAgentExample({
  signal,
  onProgress,
  ...settings
}: z.output<typeof jobSettings> & Reporting): Promise<TrainResult> {
  if (isOneOfSeveral()) throw new InputError("Under torchrun, DPO needs data. `dochop curate` makes it.");
  const reporting = { signal, onProgress };
  const { limit, coldStartEpochs = 1, coldStartSteps, coldStartLearningRate, ...dpo } = settings;
  const { device, dtype, revision, seed, maxPixels = example.maxPixels } = settings;
  const { id: model } = await chooseBase(settings, chooseDevice(device), signal);
  const { data } = await synth({
    kind: "long",
    count: example.reports,
    out: cacheFolder(example.folder),
    ...reporting,
  });
  onProgress?.({ note: `No data given: using the built-in example, ${data}` });

  const own = cacheFolder(example.folder, digest(model, String(maxPixels)).slice(0, 16));
  const scripted = { data, scripted: true, student: model, maxPixels, limit, ...reporting };
  const accuracyOf = async (adapter?: string) => {
    const result = await evaluateQuestions({
      data,
      model,
      revision,
      adapter,
      device,
      dtype,
      maxPixels,
      seed,
      ...reporting,
      limit: Math.min(limit ?? example.tested, example.tested),
      progress: join(own, "answers"),
    });
    return "accuracy" in result ? result.accuracy : 0;
  };

  const out = resolve(settings.out ?? "runs/dpo");
  const coldStart = async () => {
    const { sft } = await curate({ ...scripted, ...scriptAlone, out: join(own, "script") });
    const lengths = { epochs: coldStartEpochs, steps: coldStartSteps, learningRate: coldStartLearningRate };
    return trainFromFiles({ ...dpo, ...lengths, stage: "sft", data: sft, out: `${out}-cold-start`, ...reporting });
  };
  const started = settings.adapter === undefined ? await coldStart() : undefined;
  const searched = await curate({
    ...scripted,
    limit: Math.min(limit ?? example.searched, example.searched),
    out: join(own, "search"),
  });
  const adapter = started?.adapter ?? settings.adapter;
  const result = await trainFromFiles({
    ...dpo,
    epochs: dpo.epochs ?? 1,
    data: searched.dpo,
    adapter,
    out,
    ...reporting,
  });

  const accuracy = {
    before: await accuracyOf(settings.adapter),
    afterColdStart: started && (await accuracyOf(started.adapter)),
    after: await accuracyOf(result.adapter),
  };
  return { ...result, steps: result.steps + (started?.steps ?? 0), accuracy };
}
