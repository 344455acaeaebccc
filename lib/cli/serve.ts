/** `dochop serve`: the HTTP API and the review page. */
import { once } from "node:events";
import type { ServeOptions } from "../app/server/serve.ts";
import { serveSettings } from "../app/server/settings.ts";
import { commandFor } from "./flags.ts";
import { runInTerminal } from "./terminal.ts";

export const serveCommand = commandFor("serve", "serve the HTTP API and the review page", serveSettings).action(
  async ({ json, ...options }: ServeOptions & { json?: boolean }) => {
    const { serve } = await import("../app/server/serve.ts");
    await runInTerminal(async ({ signal, onProgress }, print) => {
      await using server = await serve({ ...options, signal, onProgress });
      print(json ? JSON.stringify({ url: server.url }) : `The review page is at ${server.url}. Ctrl-C stops it.`);
      if (signal && !signal.aborted) await once(signal, "abort");
    });
  },
);
