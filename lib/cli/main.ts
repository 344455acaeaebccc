#!/usr/bin/env node
/** The `dochop` command. */
import { DochopError } from "../errors.ts";
import { program } from "./program.ts";
import { Interrupted } from "./terminal.ts";

try {
  await program.parseAsync();
} catch (error) {
  // The system's own errors, such as a full disk, name their cause and path. Anything else is a bug, and gets its stack.
  const expected = error instanceof DochopError || (error instanceof Error && "syscall" in error);
  console.error(error instanceof Interrupted ? "Interrupted." : expected ? `dochop: ${error.message}` : error);
  process.exitCode = error instanceof Interrupted ? 130 : 1;
}
