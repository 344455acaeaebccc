/** `dochop ask`: a question about a document. */
import type { Answer, AskOptions } from "../agent/ask.ts";
import { askSettings } from "../agent/settings.ts";
import type { Step } from "../agent/state.ts";
import { commandFor } from "./flags.ts";
import { printable, runCommand } from "./terminal.ts";

export const askCommand = commandFor("ask", "answer a question about a document, and cite the evidence", askSettings)
  .argument("<file>")
  .argument("<question>")
  .action(async (file: string, question: string, { json, ...options }: AskOptions & { json?: boolean }) => {
    const { ask } = await import("../agent/ask.ts");
    await runCommand(
      json,
      (reporting) =>
        ask(file, question, {
          ...options,
          ...reporting,
          onStep: (step) => reporting.onProgress?.({ note: describeStep(step) }),
        }),
      describe,
    );
  });

function short(text: string): string {
  return printable(text.replace(/\s+/g, " ").replace(/^(.{160}).+/u, "$1…"));
}

function describeStep({ skill, argument, pages = [], output }: Step): string {
  const result = output ?? (pages.length > 0 ? `pages ${pages.join(", ")}` : "");
  return `${skill}${argument ? `: ${short(argument)}` : ""}${result ? ` → ${short(result)}` : ""}`;
}

function describe({ answer, found, pages, evidence }: Answer): string {
  if (!found) return "The model found no answer in the document.";
  const quotes = evidence.map(({ page, type, text }) => `  page ${page}, ${type}: ${short(text)}`);
  return [printable(answer), "", `From page ${pages.join(", ") || "(none)"}.`, ...quotes].join("\n");
}
