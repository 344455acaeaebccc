/** Times one GRPO group on random weights, with an adapter on the whole decoder, and with no drafts or merged rows. */
import type { z } from "zod";
import { decodeBytes, forwardOperations } from "../engine/cost.ts";
import { memoryOf } from "../engine/device.ts";
import { call } from "../engine/engine.ts";
import type { Workload } from "../engine/footprint.ts";
import type { Prompt, Sampled } from "../engine/native.ts";
import { GiB, type Plan, Planner, type UpdateChoice } from "../engine/plan.ts";
import type { ModelSpec } from "../engine/spec.ts";
import type { benchSettings } from "./settings.ts";

/** The plan, beside the most bytes in tensors and, on a CPU, in the whole process. */
export interface MemoryUse {
  plan: Plan;
  tensorBytes: number;
  residentBytes?: number;
}

const training = { rank: 16, adaptsTower: false, reference: false };
const plainly = { stopTokens: [], pauseTokens: [], resume: () => [], drafting: false, merging: false };
const step = {
  number: 1,
  learningRate: 0,
  beta1: 0.9,
  beta2: 0.999,
  epsilon: 1e-8,
  weightDecay: 0,
  maxGradientNorm: 1,
};

export async function timePhases(
  spec: ModelSpec,
  device: string,
  settings: z.output<typeof benchSettings>,
  signal?: AbortSignal,
) {
  const onGpu = device !== "cpu";
  const usualLength = onGpu ? 400 : 64;
  const { promptTokens = onGpu ? 1500 : 512, maxTokens: completionTokens = usualLength, groupSize: samples } = settings;
  const sizes = { promptTokens, completionTokens, prompts: 1, samples, pages: 0 };
  const work: Workload = { ...sizes, spec, dtype: "bf16", onGpu, generates: true, training };
  const planner = new Planner(work, settings.memory ? settings.memory * GiB : memoryOf(device));
  planner.requireRoom();
  await using policy = await randomPolicy(spec, device, signal);
  await call("takePeak", { device });

  const banned = spec.tower ? [spec.tower.imageToken] : [];
  const prompt = textOf(promptTokens, Math.min(spec.decoder.vocabulary, ...banned));
  const sampling = {
    ...policy,
    ...plainly,
    distribution: { temperature: 1, topK: 0, topP: 1, banned },
    limits: planner.sampling.choice,
  };
  let rollouts: Sampled[] = [];
  const sample = (rows: number, maxTokens: number) => async () => {
    const requests = [{ prompt, samples: rows, key: [settings.seed], hints: [] }];
    [rollouts = []] = await call("generate", { ...sampling, requests, maxTokens }, signal);
  };
  const update = async (choice: UpdateChoice) => {
    const batching = { ...choice, dropout: 0, dropoutKey: [] };
    await call("backpropagate", { ...policy, groups: [{ prompt, rollouts }], loss: { kind: "sft" }, batching }, signal);
    await call("step", { adapter: policy.adapter, step }, signal);
  };

  const prefill = await bestSeconds(sample(1, 1));
  const decode = async (rows: number, length: number) => ({
    name: `decode, ${rows} ${rows === 1 ? "row" : "rows"}`,
    tokens: rows,
    seconds: ((await bestSeconds(sample(rows, length), 1)) - prefill) / (length - 1),
    bytes: decodeBytes(spec.decoder, rows, promptTokens + (rows * length) / 2),
    operations: 0,
  });
  const operations = operationsOf(work);
  const phases = [
    { name: "prefill", tokens: promptTokens, seconds: prefill, bytes: 0, operations: operations.prefill },
    await decode(1, Math.min(completionTokens, usualLength)),
    await decode(samples, completionTokens),
    {
      name: "training",
      tokens: promptTokens + samples * completionTokens,
      seconds: await bestSeconds(() => planner.update.run(update), 2),
      bytes: 0,
      operations: operations.training,
    },
  ];
  const residentBytes = onGpu ? undefined : process.resourceUsage().maxRSS * 1024;
  return { phases, memory: { plan: planner.plan, tensorBytes: await call("takePeak", { device }), residentBytes } };
}

function textOf(length: number, vocabulary: number): Prompt {
  return { tokens: Array.from({ length }, (_, position) => (position * 7919) % vocabulary), images: [] };
}

/** Frozen weights need no gradient, so the backward pass is one product for each forward one. */
function operationsOf({ spec: { decoder }, promptTokens, completionTokens, samples }: Workload) {
  const sampled = samples * completionTokens;
  const prefill = forwardOperations(decoder, promptTokens, promptTokens / 2);
  const head = 2 * sampled * decoder.vocabulary * decoder.width;
  return {
    prefill,
    training: 2 * (prefill + forwardOperations(decoder, sampled, promptTokens + completionTokens / 2) + head),
  };
}

async function randomPolicy(spec: ModelSpec, device: string, signal?: AbortSignal) {
  const { handle: model, modules } = await call("loadModel", { spec, device, dtype: "bf16" }, signal);
  const targets = modules
    .filter(({ inTower }) => !inTower)
    .map(({ name }) => ({ module: name, rank: training.rank, scale: 2 }));
  const adapter = await call("createAdapter", { model, targets, seed: 0 });
  const dispose = async () => {
    await call("disposeAdapter", { adapter });
    await call("disposeModel", { model });
  };
  return { model, adapter, [Symbol.asyncDispose]: dispose };
}

/** Work that takes over a minute is run only once. */
export async function bestSeconds(work: () => Promise<unknown>, runs = 3): Promise<number> {
  let best = Number.POSITIVE_INFINITY;
  for (let run = 0; run < runs && (run === 0 || best < 60); run++) {
    const start = performance.now();
    await work();
    best = Math.min(best, (performance.now() - start) / 1000);
  }
  return best;
}
