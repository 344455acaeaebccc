/** `dochop doctor`: what this machine can run, and whether a model reads. */
import type { Diagnosis } from "../doctor.ts";
import { type ModelSettings, modelSettings } from "../models/settings.ts";
import { commandFor } from "./flags.ts";
import { runCommand } from "./terminal.ts";

export const doctorCommand = commandFor(
  "doctor",
  "describe this machine; with --model, check that it reads a drawn number",
  modelSettings,
).action(async ({ json, ...options }: ModelSettings & { json?: boolean }) => {
  const { doctor } = await import("../doctor.ts");
  const { check } = await runCommand(json, (reporting) => doctor({ ...options, ...reporting }), describe);
  if (check?.passed === false) process.exitCode = 1;
});

function describe({
  node,
  libtorch,
  kernels,
  threads,
  memoryBytes,
  gpus,
  device,
  defaultModel,
  check,
}: Diagnosis): string {
  const lines = [
    `Node ${node}, libtorch ${libtorch}`,
    `CPU: ${kernels} kernels, ${threads} threads, ${(memoryBytes / 2 ** 30).toFixed(0)} GiB of memory`,
    `GPUs that libtorch can use: ${gpus}`,
    `Default: ${defaultModel} on ${device}`,
  ];
  if (check)
    lines.push(
      `${check.model} ${check.passed ? "read" : "did NOT read"} the number ${check.number}. It said ${JSON.stringify(check.reply)}.`,
    );
  return lines.join("\n");
}
