/** The settings of `serve`. Their descriptions are also the command line's help. */
import { z } from "zod";
import { documentSettings } from "../../documents/settings.ts";
import { count, modelSettings } from "../../models/settings.ts";

const name = z.string().min(1);

export const serveSettings = z.strictObject({
  port: z.int().min(0).max(65_535).default(8321).describe("0 takes a free one"),
  host: name.default("127.0.0.1").describe("the address to listen on; any but loopback needs DOCHOP_TOKEN"),
  labels: name.default("labels").describe("the folder that reviewed fields are saved in, as training examples"),
  adapters: name.optional().describe("a folder of runs or adapters, which requests may choose by name"),
  concurrency: count.max(256).default(16).describe("the most requests that are worked on at once"),
  queue: z.int().min(0).default(64).describe("the most requests that wait; more get a 429"),
  maxMegabytes: count.max(1024).default(100).describe("the largest request"),
  ...documentSettings.omit({ password: true }).shape,
  maxPages: count.default(1000).describe("a document with more pages is refused"),
  ...modelSettings.shape,
});

export type ServeSettings = z.output<typeof serveSettings>;
