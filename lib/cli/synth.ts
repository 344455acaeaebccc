/** `dochop synth`: labelled synthetic pages. */
import { SingleBar } from "cli-progress";
import { Command } from "commander";
import type { SynthOptions } from "../derive/synth/index.ts";

export const synthCommand = new Command("synth")
  .description("draw synthetic receipts and statements, with full labels")
  .requiredOption("--count <n>", "the number of pages", Number)
  .requiredOption("--out <dir>", "the folder for pairs.jsonl and images/")
  .option("--seed <n>", "the random seed", Number, 0)
  .option("--json", "print the result as JSON")
  .action(async ({ json, ...options }: SynthOptions & { json?: boolean }) => {
    const { synth } = await import("../derive/synth/index.ts");
    const bar = new SingleBar({ format: "drawing {bar} {value}/{total} pages", clearOnComplete: true });
    bar.start(options.count, 0);
    const result = await synth({ ...options, onProgress: ({ done }) => bar.update(done) }).finally(() => bar.stop());
    console.log(json ? JSON.stringify(result) : `${result.examples} examples on ${result.pages} pages: ${result.data}`);
  });
