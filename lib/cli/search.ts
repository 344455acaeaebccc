/** `dochop search`: the page retriever alone. */
import type { SearchOptions } from "../search/search.ts";
import { searchSettings } from "../search/settings.ts";
import { commandFor } from "./flags.ts";
import { runInTerminal, table } from "./terminal.ts";

export const searchCommand = commandFor(
  "search",
  "find the pages of a document that best match a query",
  searchSettings,
)
  .argument("<file>")
  .argument("<query>")
  .action(async (file: string, query: string, { json, ...options }: SearchOptions & { json?: boolean }) => {
    const { search } = await import("../search/search.ts");
    const hits = await runInTerminal((reporting) => search(file, query, { ...options, ...reporting }));
    if (hits.length === 0) console.error("No page matches.");
    else if (json) for (const hit of hits) console.log(JSON.stringify(hit));
    else
      console.log(table([["page", "score"], ...hits.map(({ page, score }) => [String(page), score.toPrecision(3)])]));
  });
