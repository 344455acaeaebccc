/** `dochop eval`: accuracy on labelled examples. */
import type { Accuracy } from "../derive/analysis.ts";
import type { EvaluateOptions, Evaluation } from "../derive/evaluate.ts";
import { evaluateSettings } from "../derive/settings.ts";
import { commandFor } from "./flags.ts";
import { percent, printable, runCommand, table } from "./terminal.ts";

export const evalCommand = commandFor("eval", "measure accuracy on labelled examples", evaluateSettings).action(
  async ({ json, ...options }: EvaluateOptions & { json?: boolean }) => {
    const { evaluate } = await import("../derive/evaluate.ts");
    await runCommand(json, (reporting) => evaluate({ ...options, ...reporting }), describe);
  },
);

function describe({ byKind, byLength, bySource, confidentHalf, evidence, misses, ...overall }: Evaluation): string {
  const row = ([name, { accuracy, count, interval }]: [string, Accuracy]) => [
    printable(name),
    String(count),
    percent(accuracy),
    interval.map(percent).join(" to "),
  ];
  const groups = [{ all: overall, "the more confident half": confidentHalf }, byKind, byLength, bySource];
  const missed = Object.entries(misses).map(([miss, count]) => `${miss} ${count}`);
  return [
    `${percent(overall.accuracy)} of ${overall.count} examples are right.`,
    table([["", "Examples", "Right", "95% interval"], ...groups.flatMap((group) => Object.entries(group).map(row))]),
    `Evidence: precision ${percent(evidence.precision)}, recall ${percent(evidence.recall)}.\nMisses: ${missed.join(", ") || "none"}.`,
  ].join("\n\n");
}
