/** Times a device's ceilings, each kernel, and a model's phases, on random weights of the model's shapes. */
import type { z } from "zod";
import { decodeBytes, forwardOperations } from "../engine/cost.ts";
import { checkKernels, chooseDevice, defaultModel, describeMachine, type Machine, memoryOf } from "../engine/device.ts";
import { call } from "../engine/engine.ts";
import type { Ceilings, Fault, Policy, Sampled } from "../engine/native.ts";
import { GiB, type Plan, Planner } from "../engine/plan.ts";
import type { ModelSpec } from "../engine/spec.ts";
import { readShapes } from "../models/shapes.ts";
import type { Reporting } from "../progress.ts";
import { parse } from "../validate.ts";
import { benchSettings } from "./settings.ts";

export interface Rate {
  name: string;
  seconds: number;
  /** Whichever of the two is nearer its ceiling, and its share of that ceiling. */
  bytesPerSecond?: number;
  operationsPerSecond?: number;
  share: number;
}

export interface Benchmark {
  machine: Machine;
  device: string;
  model: string;
  ceilings: Ceilings;
  /** The kernels that failed their check on this card, whose references were timed instead. */
  faults: Fault[];
  kernels: (Rate & { speedUp: number })[];
  phases: (Rate & { tokensPerSecond: number })[];
  /** The plan for the phases, beside the most bytes in tensors and, on a CPU, in the whole process. */
  memory?: { plan: Plan; tensorBytes: number; residentBytes?: number };
}

interface Measured {
  name: string;
  seconds: number;
  bytes: number;
  operations: number;
}

const rank = 16;

export async function bench({
  signal,
  onProgress,
  ...options
}: z.input<typeof benchSettings> & Reporting = {}): Promise<Benchmark> {
  const settings = parse(benchSettings, options, "bench");
  const device = chooseDevice(settings.device);
  const model = settings.model ?? defaultModel(device);
  const spec = await readShapes(model, { revision: settings.revision, signal });
  onProgress?.({ note: `Timing the shapes of ${model} on ${device}, in bf16` });
  const faults = await checkKernels(device);

  // The model goes first, so that the process's peak is the model's.
  const timed = settings.only === "kernels" ? undefined : await timeModel(spec, device, settings, signal);
  const ceilings = await call("measureCeilings", { device }, signal);
  const kernels = settings.only === "model" ? [] : await call("timeKernels", { device, spec }, signal);
  return {
    ...{ machine: describeMachine(), device, model, ceilings, faults, memory: timed?.memory },
    kernels: kernels.map((kernel) => ({
      ...rateOf(kernel, ceilings),
      speedUp: kernel.referenceSeconds / kernel.seconds,
    })),
    phases: (timed?.phases ?? []).map((phase) => ({
      ...rateOf(phase, ceilings),
      tokensPerSecond: phase.tokens / phase.seconds,
    })),
  };
}

function rateOf({ name, seconds, bytes, operations }: Measured, ceilings: Ceilings): Rate {
  const [bytesPerSecond, operationsPerSecond] = [bytes / seconds, operations / seconds];
  const [reading, multiplying] = [
    bytesPerSecond / ceilings.bytesPerSecond,
    operationsPerSecond / ceilings.operationsPerSecond,
  ];
  return reading > multiplying
    ? { name, seconds, bytesPerSecond, share: reading }
    : { name, seconds, operationsPerSecond, share: multiplying };
}

/** One GRPO group with an adapter on every linear layer of the decoder, and with no drafts or merged rows. */
async function timeModel(
  spec: ModelSpec,
  device: string,
  settings: z.output<typeof benchSettings>,
  signal?: AbortSignal,
) {
  const onGpu = device !== "cpu";
  const { promptTokens = onGpu ? 1500 : 512, maxTokens = onGpu ? 400 : 64, groupSize, seed } = settings;
  const planner = new Planner(
    {
      ...{ spec, dtype: "bf16", onGpu, promptTokens, completionTokens: maxTokens, prompts: 1, samples: groupSize },
      ...{ pages: 0, generates: true, training: { rank, adaptsTower: false, reference: false } },
    },
    settings.memory ? settings.memory * GiB : memoryOf(device),
  );
  planner.requireRoom();
  await using policy = await randomPolicy(spec, device, signal);
  await call("takePeak", { device });

  const { decoder } = spec;
  const banned = spec.tower ? [spec.tower.imageToken] : [];
  const ordinary = (position: number) => (position * 7919) % Math.min(decoder.vocabulary, ...banned);
  const prompt = { tokens: Array.from({ length: promptTokens }, (_, position) => ordinary(position)), images: [] };
  const distribution = { temperature: 1, topK: 0, topP: 1, banned };
  let rollouts: Sampled[] = [];
  const sample = async (samples: number, length: number) => {
    const requests = [{ prompt, samples, key: [seed], hints: [] }];
    const plain = { stopTokens: [], pauseTokens: [], resume: () => [], drafting: false, merging: false };
    const generation = {
      ...policy,
      ...plain,
      requests,
      distribution,
      maxTokens: length,
      limits: planner.sampling.choice,
    };
    [rollouts = []] = await call("generate", generation, signal);
  };

  const prefill = await bestSeconds(() => sample(1, 1));
  const decode = async (rows: number, length: number) => ({
    name: `decode, ${rows} ${rows === 1 ? "row" : "rows"}`,
    tokens: rows,
    seconds: ((await bestSeconds(() => sample(rows, length), 1)) - prefill) / (length - 1),
    bytes: decodeBytes(decoder, rows, promptTokens + (rows * length) / 2),
    operations: 0,
  });
  const decoding = [await decode(1, Math.min(maxTokens, onGpu ? 400 : 64)), await decode(groupSize, maxTokens)];

  const update = async (batch: { tokens: number; checkpointing: boolean }) => {
    const batching = { ...batch, dropout: 0, dropoutKey: [] };
    await call("backpropagate", { ...policy, groups: [{ prompt, rollouts }], loss: { kind: "sft" }, batching }, signal);
    const step = {
      number: 1,
      learningRate: 0,
      beta1: 0.9,
      beta2: 0.999,
      epsilon: 1e-8,
      weightDecay: 0,
      maxGradientNorm: 1,
    };
    await call("step", { adapter: policy.adapter, step }, signal);
  };
  const training = await bestSeconds(() => planner.update.run(update), 2);
  const sampled = groupSize * maxTokens;
  const promptOperations = forwardOperations(decoder, promptTokens, promptTokens / 2);
  const sampleOperations =
    forwardOperations(decoder, sampled, promptTokens + maxTokens / 2) +
    2 * sampled * decoder.vocabulary * decoder.width;

  const phases = [
    { name: "prefill", tokens: promptTokens, seconds: prefill, bytes: 0, operations: promptOperations },
    ...decoding,
    // Frozen weights need no gradient, so the backward pass is one product for each forward one.
    {
      name: "training",
      tokens: promptTokens + sampled,
      seconds: training,
      bytes: 0,
      operations: 2 * (promptOperations + sampleOperations),
    },
  ];
  const residentBytes = onGpu ? undefined : process.resourceUsage().maxRSS * 1024;
  return { phases, memory: { plan: planner.plan, tensorBytes: await call("takePeak", { device }), residentBytes } };
}

async function randomPolicy(
  spec: ModelSpec,
  device: string,
  signal?: AbortSignal,
): Promise<Required<Policy> & AsyncDisposable> {
  const { handle: model, modules } = await call("loadModel", { spec, device, dtype: "bf16" }, signal);
  const targets = modules.filter(({ inTower }) => !inTower).map(({ name }) => ({ module: name, rank, scale: 2 }));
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
