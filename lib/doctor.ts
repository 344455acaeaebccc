/** What this machine can run, and a quick check that a checkpoint really sees. */
import { totalmem } from "node:os";
import type { z } from "zod";
import { chooseDevice, defaultModel, describeMachine, type Machine } from "./engine/device.ts";
import { loadModel, type Model } from "./models/model.ts";
import { modelSettings } from "./models/settings.ts";
import type { Reporting } from "./progress.ts";
import { parse } from "./validate.ts";

export interface Diagnosis extends Machine {
  node: string;
  memoryBytes: number;
  device: string;
  defaultModel: string;
  /** Present when a model or an adapter was named. */
  check?: { model: string; number: string; reply: string; passed: boolean };
}

export async function doctor({
  signal,
  onProgress,
  ...options
}: z.input<typeof modelSettings> & Reporting = {}): Promise<Diagnosis> {
  const settings = parse(modelSettings, options, "doctor");
  const device = chooseDevice(settings.device);
  const machine = {
    node: process.version,
    ...describeMachine(),
    memoryBytes: totalmem(),
    device,
    defaultModel: defaultModel(device),
  };
  if (settings.model === undefined && settings.adapter === undefined) return machine;

  await using model = await loadModel({ maxPixels: 512 * 512, ...settings, signal, onProgress });
  const number = String(1000 + ((Math.abs(settings.seed) * 7919 + 3826) % 9000));
  const reply = (await model.generate(await questionAbout(number, model), { maxTokens: 96, signal })).text.trim();
  return { ...machine, check: { model: model.id, number, reply, passed: reply.replaceAll(",", "").includes(number) } };
}

async function questionAbout(number: string, model: Model) {
  if (!model.checkpoint.spec.tower) return `Repeat this number, and write nothing else: ${number}`;
  const { drawNumber } = await import("./derive/synth/draw.ts");
  return [
    { type: "image" as const, image: await drawNumber(number) },
    { type: "text" as const, text: "What is the number? Answer briefly." },
  ];
}
