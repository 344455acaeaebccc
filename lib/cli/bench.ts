/** `dochop bench`: each kernel and each phase of a model, against this device's ceilings. */
import type { z } from "zod";
import { gibibytes } from "../engine/plan.ts";
import type { Benchmark, Rate } from "../machine/bench.ts";
import { benchSettings } from "../machine/settings.ts";
import { commandFor } from "./flags.ts";
import { runCommand, table } from "./terminal.ts";

export const benchCommand = commandFor(
  "bench",
  "time the kernels and a model's phases, on random weights",
  benchSettings,
).action(async ({ json, ...options }: z.input<typeof benchSettings> & { json?: boolean }) => {
  const { bench } = await import("../machine/bench.ts");
  await runCommand(json, (reporting) => bench({ ...options, ...reporting }), describe);
});

function describe({ ceilings, kernels, phases, memory }: Benchmark): string {
  const columns = ["Time", "Rate", "Of the ceiling"];
  const parts = [
    `Ceilings: ${speed({ bytesPerSecond: ceilings.bytesPerSecond })}, ${speed(ceilings)}`,
    kernels.length > 0 &&
      table([
        ["Kernel", ...columns, "Over its reference"],
        ...kernels.map((each) => [...cells(each), `${each.speedUp.toFixed(1)}x`]),
      ]),
    phases.length > 0 &&
      table([
        ["Phase", ...columns, "Tokens/s"],
        ...phases.map((each) => [...cells(each), each.tokensPerSecond.toFixed(0)]),
      ]),
    memory &&
      `Memory: planned ${gibibytes(memory.plan.peak)}; measured ${gibibytes(memory.tensorBytes)} in tensors` +
        (memory.residentBytes ? `, and ${gibibytes(memory.residentBytes)} in all` : ""),
  ];
  return parts.filter(Boolean).join("\n\n");
}

function cells(rate: Rate): string[] {
  return [
    rate.name,
    `${(1000 * rate.seconds).toFixed(rate.seconds < 0.01 ? 3 : 1)} ms`,
    speed(rate),
    `${Math.round(100 * rate.share)}%`,
  ];
}

function speed({
  bytesPerSecond = 0,
  operationsPerSecond,
}: Pick<Rate, "bytesPerSecond" | "operationsPerSecond">): string {
  return operationsPerSecond
    ? `${(operationsPerSecond / 1e12).toFixed(2)} TFLOP/s`
    : `${(bytesPerSecond / 1e9).toFixed(1)} GB/s`;
}
