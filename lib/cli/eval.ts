/** `dochop eval`: accuracy on labelled examples. */
import type { EvaluateOptions } from "../derive/evaluate.ts";
import { evaluateSettings } from "../derive/settings.ts";
import { commandFor } from "./flags.ts";
import { percent, runCommand } from "./terminal.ts";

export const evalCommand = commandFor("eval", "measure accuracy on labelled examples", evaluateSettings).action(
  async ({ json, ...options }: EvaluateOptions & { json?: boolean }) => {
    const { evaluate } = await import("../derive/evaluate.ts");
    await runCommand(
      json,
      (reporting) => evaluate({ ...options, ...reporting }),
      ({ accuracy, count }) => `${percent(accuracy)} of ${count} examples are right.`,
    );
  },
);
