/** What this machine offers, and the device and number type that follow when none is named. */
import { InputError } from "../errors.ts";
import { callNow } from "./engine.ts";
import type { Addon, Dtype } from "./native.ts";

export type Machine = ReturnType<Addon["describe"]>;

export function describeMachine(): Machine {
  return callNow("describe", {});
}

/** The GPU where there is one. A GPU that was asked for is never replaced by the CPU. */
export function chooseDevice(wanted?: string): string {
  if (wanted === "cpu") return wanted;
  const { gpus, libtorch } = describeMachine();
  if (wanted === undefined) return gpus > 0 ? "cuda" : "cpu";
  if (Number(wanted.split(":")[1] ?? 0) < gpus) return wanted;
  throw new InputError(
    `There is no device ${wanted}: libtorch ${libtorch} sees ${gpus} GPU(s). A GPU needs NVIDIA's driver and a CUDA build of libtorch.`,
  );
}

/** Checkpoints are published in bf16, and a processor that cannot multiply it still reads half as many bytes. */
export const defaultDtype: Dtype = "bf16";

export function defaultModel(device: string): string {
  return device === "cpu" ? "HuggingFaceTB/SmolVLM-500M-Instruct" : "Qwen/Qwen3.5-4B";
}
