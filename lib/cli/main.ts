#!/usr/bin/env node
/** The `dochop` command. Each subcommand imports its library call only when it runs, which keeps start-up short. */
import { createRequire } from "node:module";
import { Command } from "commander";
import { DochopError } from "../errors.ts";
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
import { Interrupted } from "./terminal.ts";
import { trainCommand } from "./train.ts";

const { version, description } = createRequire(import.meta.url)("../../package.json");
const program = new Command("dochop").description(description).version(version);
for (const command of [
  trainCommand,
  extractCommand,
  askCommand,
  serveCommand,
  reportCommand,
  searchCommand,
  parseCommand,
  evalCommand,
  hopgenCommand,
  curateCommand,
  generateCommand,
  scoreCommand,
  synthCommand,
  exportCommand,
  benchCommand,
  doctorCommand,
]) {
  program.addCommand(command);
}

try {
  await program.parseAsync();
} catch (error) {
  // The system's own errors, such as a full disk, name their cause and path. Anything else is a bug, and gets its stack.
  const expected = error instanceof DochopError || (error instanceof Error && "syscall" in error);
  console.error(error instanceof Interrupted ? "Interrupted." : expected ? `dochop: ${error.message}` : error);
  process.exitCode = error instanceof Interrupted ? 130 : 1;
}
