/** `dochop synth`: labelled synthetic pages. */
import { Command } from "commander";
import type { SynthOptions } from "../derive/synth/index.ts";
import { runCommand } from "./terminal.ts";

export const synthCommand = new Command("synth")
  .description("draw synthetic receipts, invoices, statements, bills, forms and reports, with full labels")
  .requiredOption("--count <n>", "the number of pages, or of long reports", Number)
  .requiredOption("--out <dir>", "the folder for the labels, and the pictures or PDFs")
  .option("--seed <n>", "the random seed", Number, 0)
  .option(
    "--kind <varied|till|long>",
    "single pages, shops' till receipts, or reports with cross-page questions",
    "varied",
  )
  .option("--simple", "the built-in example's short pages in large type")
  .option("--json", "print the result as JSON")
  .action(async ({ json, ...options }: SynthOptions & { json?: boolean }) => {
    const { synth } = await import("../derive/synth/index.ts");
    await runCommand(
      json,
      (reporting) => synth({ ...options, ...reporting }),
      ({ examples, pages, data }) => `${examples} examples on ${pages} pages: ${data}`,
    );
  });
