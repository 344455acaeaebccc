/** Samples replies to loaded prompts, and turns their tokens into text. */
import { memoryOf } from "../engine/device.ts";
import { call } from "../engine/engine.ts";
import type { Distribution, NewTokens, Request, Sampled } from "../engine/native.ts";
import { Planner } from "../engine/plan.ts";
import { parse } from "../validate.ts";
import type { CallOptions, Model } from "./model.ts";
import { count, modelSettings, type SamplingSettings, samplingSettings } from "./settings.ts";
import { type Piece, TextStream } from "./stream.ts";

export interface Completion extends Sampled {
  text: string;
}

/** Writes part of a reply for the model, such as the result of a sum. */
export interface Assistant {
  /** The reply pauses wherever the model writes this text's last token. */
  after: string;
  /** What to append to the reply so far; it may be empty. It must not call the model. */
  append(reply: string): string;
}

export interface SampleOptions extends SamplingSettings, CallOptions {
  /** Replies to each prompt, 1 by default. */
  samples?: number;
  /** The model's by default. */
  seed?: number;
  assistant?: Assistant;
  /** Called with each reply's text as it is written. */
  onText?(piece: Piece): void;
}

const sampleSettings = samplingSettings.extend({ samples: count.max(4096).default(1), seed: modelSettings.shape.seed });

export const plainSoftmax: Distribution = { temperature: 1, topK: 0, topP: 1, banned: [] };

export function distributionOf(model: Model, { temperature, topK, topP }: Omit<Distribution, "banned">): Distribution {
  return { temperature, topK, topP, banned: model.processor.bannedTokens };
}

export async function sample(
  model: Model,
  requests: (Pick<Request, "prompt" | "key"> & Partial<Pick<Request, "hints" | "openings" | "keep">>)[],
  { adapter, signal, assistant, onText, seed = model.settings.seed, ...options }: SampleOptions,
  planner?: Planner,
): Promise<Completion[][]> {
  const settings = parse(sampleSettings, { ...options, seed }, "generate");
  const { processor } = model;
  const longestPrompt = requests.reduce((longest, { prompt }) => Math.max(longest, prompt.tokens.length), 0);

  // A callback's error has to cross the engine, and does so as the reason for aborting.
  const failure = new AbortController();
  const either = AbortSignal.any([failure.signal, ...(signal ? [signal] : [])]);
  const resume = (tokens: number[]) => {
    try {
      return processor.encode(assistant?.append(processor.decode(tokens)) ?? "");
    } catch (error) {
      failure.abort(error);
      return [];
    }
  };
  const stream = onText && new TextStream((tokens) => processor.decode(tokens), onText);
  const watch = (news: NewTokens) => {
    try {
      if (!either.aborted) stream?.add(news);
    } catch (error) {
      failure.abort(error);
    }
  };

  const generation = {
    ...model.policy({ adapter }),
    requests: requests.map(({ key, hints = [], ...request }) => ({
      ...request,
      hints,
      key: [seed, ...key],
      samples: settings.samples,
    })),
    distribution: distributionOf(model, settings),
    maxTokens: Math.min(settings.maxTokens, processor.maxPositions - longestPrompt),
    stopTokens: processor.stopTokens,
    pauseTokens: processor.encode(assistant?.after ?? "").slice(-1),
    resume,
    watch: stream && watch,
    drafting: true,
    merging: true,
  };
  // Other calls may join this one's passes, so the limits leave room for them. The cache starts at this call's size.
  const work = model.workload({
    promptTokens: longestPrompt,
    completionTokens: generation.maxTokens,
    generates: true,
    prompts: Number.MAX_SAFE_INTEGER,
    samples: settings.samples,
    pages: requests.length,
  });
  const { sampling } = planner ?? new Planner(work, memoryOf(model.settings.device));
  const needed = requests.length * (longestPrompt + settings.samples * generation.maxTokens);
  const results = await sampling.run((limits) =>
    call(
      "generate",
      { ...generation, limits: { ...limits, cacheTokens: Math.min(limits.cacheTokens, needed) } },
      either,
    ),
  );
  failure.signal.throwIfAborted();
  for (const [request, samples] of results.entries())
    for (const [sample, { tokens }] of samples.entries()) stream?.add({ request, sample, from: 0, tokens }, true);
  return results.map((samples) => samples.map((sampled) => ({ ...sampled, text: processor.decode(sampled.tokens) })));
}
