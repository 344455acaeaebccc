/** `dochop report`: runs side by side, as one HTML file. */
import type { ReportOptions } from "../app/report/report.ts";
import { reportSettings } from "../app/report/settings.ts";
import { commandFor } from "./flags.ts";
import { runCommand } from "./terminal.ts";

export const reportCommand = commandFor("report", "write runs' curves, accuracy and misses as HTML", reportSettings)
  .argument("<runs...>")
  .action(async (runs: string[], { json, ...options }: ReportOptions & { json?: boolean }) => {
    const { report } = await import("../app/report/report.ts");
    await runCommand(
      json,
      (reporting) => report(runs, { ...options, ...reporting }),
      ({ out }) => `The report is in ${out}`,
    );
  });
