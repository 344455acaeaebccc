/** `dochop hopgen`: cross-page questions from PDFs. */
import type { Generation, HopgenOptions } from "../hopgen/hopgen.ts";
import { hopgenSettings } from "../hopgen/settings.ts";
import { commandFor } from "./flags.ts";
import { describeSpending, printable, runCommand } from "./terminal.ts";

export const hopgenCommand = commandFor("hopgen", "have a model write cross-page questions about PDFs", hopgenSettings)
  .argument("<files...>")
  .action(async (files: string[], { json, ...options }: HopgenOptions & { json?: boolean }) => {
    const { hopgen } = await import("../hopgen/hopgen.ts");
    const { errors } = await runCommand(json, (reporting) => hopgen({ ...options, ...reporting, files }), describe);
    for (const error of errors) console.error(`dochop: ${printable(error)}`);
    process.exitCode = Number(errors.length > 0);
  });

function describe(result: Generation): string {
  const list = (counts: Record<string, number>) =>
    Object.entries(counts)
      .map(([name, count]) => `${name} ${count}`)
      .join(", ");
  return [
    `${result.questions} model-labelled questions: ${result.data}`,
    `Stages: ${list(result.stages)}`,
    `Languages: ${list(result.byLanguage)}`,
    `Domains: ${list(result.byDomain)}`,
    `Splits: ${list(result.bySplit)}`,
    describeSpending(result),
  ].join("\n");
}
