/** What this machine offers, and the device and number type that follow when none is named. */
import { totalmem } from "node:os";
import { EngineError, InputError } from "../errors.ts";
import { type Driver, findDriver, leastCapability } from "./driver.ts";
import { call, callNow, howToBuild } from "./engine.ts";
import type { Addon, Card, Dtype, Fault } from "./native.ts";

export type Machine = ReturnType<Addon["describe"]> & { gpus: number };

export function describeMachine(): Machine {
  const machine = callNow("describe", {});
  return { ...machine, gpus: machine.cards.length };
}

/** The GPU where there is one. One that is asked for, or is there but unusable, is never replaced by the CPU. */
export function chooseDevice(wanted?: string): string {
  if (wanted === "cpu") return wanted;
  const machine = describeMachine();
  const card = machine.cards[indexOf(wanted ?? "cuda")];
  if (card && card.capability >= leastCapability) return wanted ?? "cuda";
  if (wanted) throw new InputError(`There is no device ${wanted} to use: ${whyUnusable(machine, card, findDriver())}`);
  const hidden = ["", "-1"].includes(process.env.CUDA_VISIBLE_DEVICES ?? "all");
  const driver = hidden ? undefined : findDriver();
  if (!driver) return "cpu";
  const problem = whyUnusable(machine, card, driver);
  throw new EngineError(`This machine has a GPU, but ${problem}\nTo use the CPU, set the device to cpu.`);
}

function whyUnusable({ cudaKernels, cards, libtorch }: Machine, card?: Card, driver?: Driver): string {
  if ((card?.capability ?? driver?.capability ?? leastCapability) < leastCapability)
    return `dochop needs a card of compute capability ${leastCapability / 10}.0 or later, such as an RTX 30 series.`;
  if (!driver) return "nvidia-smi finds no NVIDIA driver.";
  if (!cudaKernels) return `the engine was built without CUDA kernels. ${howToBuild}`;
  return `libtorch ${libtorch} sees ${cards.length} GPU(s) with driver ${driver.version}.`;
}

function indexOf(device: string): number {
  return Number(device.split(":")[1] ?? 0);
}

/** All of it, not what is free: plans must not depend on the moment. */
export function memoryOf(device: string): number {
  if (device !== "cpu") return describeMachine().cards[indexOf(device)]?.bytes ?? 0;
  return Math.min(totalmem(), process.constrainedMemory() || Number.POSITIVE_INFINITY);
}

const checks = new Map<number, Promise<Fault[]>>();

/** Compares a card's kernels with their references, once in a process. Those that fail are not used. */
export function checkKernels(device: string): Promise<Fault[]> {
  if (device === "cpu") return Promise.resolve([]);
  return checks.getOrInsertComputed(indexOf(device), () => runCheck(device));
}

async function runCheck(device: string): Promise<Fault[]> {
  const skipped = process.env.DOCHOP_REFERENCES?.match(/[^\s,]+/g) ?? [];
  const faults = await call("checkKernels", { device, skipped }).catch((error) => {
    checks.delete(indexOf(device));
    throw error;
  });
  for (const { kernel, cause } of faults) {
    const message = `The kernel "${kernel}" disagrees with its reference on ${device}, so the slower reference is used.`;
    process.emitWarning(message, { type: "DochopWarning", detail: cause });
  }
  return faults;
}

/** Checkpoints are published in bf16, and a processor that cannot multiply it still reads half as many bytes. */
export const defaultDtype: Dtype = "bf16";

export function defaultModel(device: string): string {
  return device === "cpu" ? "HuggingFaceTB/SmolVLM-500M-Instruct" : "Qwen/Qwen3.5-4B";
}
