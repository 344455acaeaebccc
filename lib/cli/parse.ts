/** `dochop parse`: a document's pages as elements in reading order. */
import type { ParseOptions } from "../documents/parse.ts";
import { parseSettings } from "../documents/settings.ts";
import { commandFor } from "./flags.ts";
import { printableLines, runInTerminal } from "./terminal.ts";

export const parseCommand = commandFor(
  "parse",
  "read a PDF or an image as Markdown, or as elements with boxes",
  parseSettings,
)
  .argument("<file>")
  .action(async (file: string, { json, ...options }: ParseOptions & { json?: boolean }) => {
    const { parse, toMarkdown } = await import("../documents/parse.ts");
    await runInTerminal((reporting, print) =>
      parse(file, {
        ...options,
        ...reporting,
        onPage: (page) =>
          print(json ? JSON.stringify(page) : `<!-- page ${page.page} -->\n\n${printableLines(toMarkdown(page))}\n`),
      }),
    );
  });
