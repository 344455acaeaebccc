/** What this machine can run, how training's memory would be spent, and a quick check that a checkpoint really sees. */
import type { z } from "zod";
import {
  checkKernels,
  chooseDevice,
  defaultDtype,
  defaultModel,
  describeMachine,
  type Machine,
  memoryOf,
} from "../engine/device.ts";
import type { Fault } from "../engine/native.ts";
import { GiB, type Plan, Planner } from "../engine/plan.ts";
import { chooseBase, loadModel, type Model } from "../models/model.ts";
import { readShapes } from "../models/shapes.ts";
import type { Reporting } from "../progress.ts";
import { shapeOf } from "../train/memory.ts";
import { needsReference, type Stage } from "../train/settings.ts";
import { parse } from "../validate.ts";
import { doctorSettings } from "./settings.ts";

export interface Diagnosis extends Machine {
  node: string;
  memoryBytes: number;
  device: string;
  defaultModel: string;
  /** The device's kernels that disagree with their references. */
  faults: Fault[];
  plan: Plan & { model: string; stage: Stage; onGpu: boolean; promptTokens: number; maxTokens: number };
  /** Present when a model or an adapter was named, unless only the plan was asked for. */
  check?: { model: string; number: string; reply: string; passed: boolean };
}

/** About the pages that the method needs. */
const plannedPages = 50;

export async function doctor({
  signal,
  onProgress,
  ...options
}: z.input<typeof doctorSettings> & Reporting = {}): Promise<Diagnosis> {
  const settings = parse(doctorSettings, options, "doctor");
  const { model: id, revision, adapter, dtype, maxPixels = 512 * 512, seed, memory } = settings;
  // A card that is only planned for need not be here.
  const device = chooseDevice(memory === undefined || settings.device === "cpu" ? settings.device : undefined);
  const onlyPlans = settings.plan || memory !== undefined;
  const machine = {
    node: process.version,
    ...describeMachine(),
    memoryBytes: memoryOf("cpu"),
    device,
    defaultModel: defaultModel(device),
    faults: onlyPlans ? [] : await checkKernels(device),
    plan: await planTraining(settings, memory === undefined ? device : (settings.device ?? "cuda"), signal),
  };
  if (onlyPlans || (id === undefined && adapter === undefined)) return machine;

  await using model = await loadModel({
    model: id,
    revision,
    adapter,
    device,
    dtype,
    maxPixels,
    seed,
    signal,
    onProgress,
  });
  const number = String(1000 + ((Math.abs(seed) * 7919 + 3826) % 9000));
  const reply = (await model.generate(await questionAbout(number, model), { maxTokens: 96, signal })).text.trim();
  return { ...machine, check: { model: model.id, number, reply, passed: reply.replaceAll(",", "").includes(number) } };
}

async function planTraining(settings: z.output<typeof doctorSettings>, device: string, signal?: AbortSignal) {
  const { stage, promptTokens, maxTokens, rank, memory } = settings;
  const { id: model, revision } = await chooseBase(settings, device, signal);
  const onGpu = device !== "cpu";
  const work = {
    spec: await readShapes(model, { revision, signal }),
    dtype: settings.dtype ?? defaultDtype,
    onGpu,
    promptTokens,
    completionTokens: maxTokens,
    prompts: settings.promptsPerStep,
    ...shapeOf(settings),
    pages: plannedPages,
    pictureTokens: promptTokens + (stage === "grpo" ? 0 : maxTokens),
    training: { rank, adaptsTower: false, reference: needsReference(stage, { klWeight: 0 }) },
  };
  return {
    model,
    stage,
    onGpu,
    promptTokens,
    maxTokens,
    ...new Planner(work, memory ? memory * GiB : memoryOf(device)).plan,
  };
}

async function questionAbout(number: string, model: Model) {
  if (!model.checkpoint.spec.tower) return `Repeat this number, and write nothing else: ${number}`;
  const { drawNumber } = await import("../derive/synth/simple-draw.ts");
  return [
    { type: "image" as const, image: await drawNumber(number) },
    { type: "text" as const, text: "What is the number? Answer briefly." },
  ];
}
