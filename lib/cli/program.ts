/** Every command, with the example that ends its help. Each imports its library call only when it runs, which keeps start-up short. */
import { createRequire } from "node:module";
import { Command } from "commander";
import { askCommand } from "./ask.ts";
import { benchCommand } from "./bench.ts";
import { curateCommand } from "./curate.ts";
import { doctorCommand } from "./doctor.ts";
import { evalCommand } from "./eval.ts";
import { exportCommand } from "./export.ts";
import { extractCommand } from "./extract.ts";
import { generateCommand } from "./generate.ts";
import { hopgenCommand } from "./hopgen.ts";
import { parseCommand } from "./parse.ts";
import { reportCommand } from "./report.ts";
import { scoreCommand } from "./score.ts";
import { searchCommand } from "./search.ts";
import { serveCommand } from "./serve.ts";
import { synthCommand } from "./synth.ts";
import { trainCommand } from "./train.ts";

const commands: [Command, string][] = [
  [trainCommand, "--stage grpo --data pairs.jsonl --out runs/mine"],
  [extractCommand, "scans --schema fields.yaml --adapter runs/mine --out results.csv"],
  [askCommand, 'report.pdf "Which region sold the most?"'],
  [serveCommand, "--adapter runs/mine --adapters runs"],
  [reportCommand, "runs/first runs/second --out report.html"],
  [searchCommand, 'report.pdf "revenue by region" --top 3'],
  [parseCommand, "report.pdf --page 2 --json"],
  [evalCommand, "--data pairs.jsonl --adapter runs/mine --out runs/mine/test.json"],
  [hopgenCommand, "pdfs --out questions"],
  [curateCommand, "--data questions/questions.jsonl --out search"],
  [generateCommand, '--image receipt.jpg --prompt "What is the total?"'],
  [scoreCommand, "--data pairs.jsonl --completions completions.jsonl"],
  [synthCommand, "--count 75 --out data"],
  [exportCommand, "--adapter runs/mine --out merged"],
  [benchCommand, "--model Qwen/Qwen3.5-0.8B"],
  [doctorCommand, "--model HuggingFaceTB/SmolVLM-256M-Instruct"],
];

const { version, description } = createRequire(import.meta.url)("../../package.json");
export const program = new Command("dochop").description(description).version(version);
program.addHelpText("after", "\nExample:\n  dochop train --stage grpo");
for (const [command, example] of commands)
  program.addCommand(command.addHelpText("after", `\nExample:\n  dochop ${command.name()} ${example}`));
