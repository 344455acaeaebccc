/** `dochop doctor`: what this machine can run, how memory would be spent, and whether a model reads. */
import type { z } from "zod";
import { describeUpdate, gibibytes } from "../engine/plan.ts";
import type { Diagnosis } from "../machine/doctor.ts";
import { doctorSettings } from "../machine/settings.ts";
import { commandFor } from "./flags.ts";
import { runCommand, table } from "./terminal.ts";

export const doctorCommand = commandFor(
  "doctor",
  "describe this machine and plan training's memory; with --model, check that it reads a drawn number",
  doctorSettings,
).action(async ({ json, ...options }: z.input<typeof doctorSettings> & { json?: boolean }) => {
  const { doctor } = await import("../machine/doctor.ts");
  const { check } = await runCommand(json, (reporting) => doctor({ ...options, ...reporting }), describe);
  if (check?.passed === false) process.exitCode = 1;
});

function describe(diagnosis: Diagnosis): string {
  const { node, libtorch, kernels, threads, memoryBytes, cudaKernels, cards, faults, device, defaultModel, check } =
    diagnosis;
  const lines = [
    `Node ${node}, libtorch ${libtorch}, ${cudaKernels ? "with" : "without"} CUDA kernels`,
    `CPU: ${kernels} kernels, ${threads} threads, ${gibibytes(memoryBytes)} of memory`,
    ...cards.map(
      ({ name, bytes, capability }, index) => `cuda:${index}: ${name}, sm_${capability}, ${gibibytes(bytes)}`,
    ),
    ...faults.map(({ kernel, cause }) => `The kernel ${kernel} is replaced by its reference: ${cause}`),
    `Default: ${defaultModel} on ${device}`,
    "",
    describePlan(diagnosis.plan),
  ];
  if (check) {
    const verdict = check.passed ? "read" : "did NOT read";
    lines.push("", `${check.model} ${verdict} the number ${check.number}. It said ${JSON.stringify(check.reply)}.`);
  }
  return lines.join("\n");
}

function describePlan({
  model,
  stage,
  onGpu,
  promptTokens,
  maxTokens,
  sampling,
  update,
  ...plan
}: Diagnosis["plan"]): string {
  const parts: [string, number | undefined, string?][] = [
    ["Weights", plan.weights],
    ["Adapter and optimiser", plan.adapter],
    ["Pages' features", plan.features],
    ["Overhead", plan.overhead],
    ["In turn: vision", plan.vision],
    [
      "         sampling",
      sampling?.bytes,
      sampling && `${sampling.sequences} sequences in up to ${sampling.rows} rows`,
    ],
    ["         update", update?.bytes, update && describeUpdate(update)],
    ["Peak", plan.peak, plan.fits ? "fits" : "does NOT fit"],
  ];
  const title = `${stage.toUpperCase()} of ${model} on a ${onGpu ? "GPU" : "CPU"} with ${gibibytes(plan.budget)}`;
  const rows = parts.map(([name, bytes = 0, detail = ""]) => [`  ${name}`, gibibytes(bytes), detail]);
  return `${title}, for ${promptTokens} prompt and ${maxTokens} further tokens:\n${table(rows, (column) => column === 1)}`;
}
