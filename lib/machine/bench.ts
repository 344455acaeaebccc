/** Times a device's ceilings, each kernel, and a model's phases, on random weights of the model's shapes. */
import type { z } from "zod";
import { checkKernels, chooseDevice, defaultModel, describeMachine, type Machine } from "../engine/device.ts";
import { call } from "../engine/engine.ts";
import type { Ceilings, Fault, KernelTiming } from "../engine/native.ts";
import { readShapes } from "../models/shapes.ts";
import type { Reporting } from "../progress.ts";
import { parse } from "../validate.ts";
import { type MemoryUse, timePhases } from "./phases.ts";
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
  memory?: MemoryUse;
}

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
  const timed = settings.only === "kernels" ? undefined : await timePhases(spec, device, settings, signal);
  const ceilings = await call("measureCeilings", { device }, signal);
  const kernels = settings.only === "model" ? [] : await call("timeKernels", { device, spec }, signal);
  return {
    machine: describeMachine(),
    device,
    model,
    ceilings,
    faults,
    memory: timed?.memory,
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

function rateOf(
  { name, seconds, bytes, operations }: Omit<KernelTiming, "referenceSeconds">,
  ceilings: Ceilings,
): Rate {
  const [bytesPerSecond, operationsPerSecond] = [bytes / seconds, operations / seconds];
  const [reading, multiplying] = [
    bytesPerSecond / ceilings.bytesPerSecond,
    operationsPerSecond / ceilings.operationsPerSecond,
  ];
  return reading > multiplying
    ? { name, seconds, bytesPerSecond, share: reading }
    : { name, seconds, operationsPerSecond, share: multiplying };
}
