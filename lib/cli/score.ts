/** `dochop score`: the rewards that completions earn against their labels. */
import { Command } from "commander";
import type { ScoredCompletion, ScoreOptions } from "../derive/score.ts";
import { toJsonLines } from "../json-lines.ts";

const columns = ["format", "grounding", "steps", "answer", "reward"] as const;

export const scoreCommand = new Command("score")
  .description("score completions against their labels, without a model")
  .requiredOption("--data <file>", "labelled examples, as JSON Lines")
  .requiredOption("--completions <file>", "lines of {id, completion}")
  .option("--json", "print a line of JSON for each completion")
  .action(async ({ json, ...options }: ScoreOptions & { json?: boolean }) => {
    const { score } = await import("../derive/score.ts");
    const results = await score(options);
    process.stdout.write(json ? toJsonLines(results) : table(results));
  });

function table(results: ScoredCompletion[]): string {
  const width = results.reduce((widest, { id }) => Math.max(widest, id.length), "mean".length);
  const row = (name: string, cell: (column: (typeof columns)[number]) => string) =>
    `${name.padEnd(width)}${columns.map((column) => cell(column).padStart(11)).join("")}\n`;
  return [
    row("id", (column) => column),
    ...results.map((result) => row(result.id, (column) => result[column].toFixed(3))),
    row("mean", (column) => (results.reduce((sum, result) => sum + result[column], 0) / results.length).toFixed(3)),
  ].join("");
}
