/** The little that an agent, a generator or a judge needs of a model, whether it runs here or behind an endpoint. */
import { z } from "zod";
import { InputError } from "../errors.ts";
import type { Reporting } from "../progress.ts";
import type { Message } from "./chat.ts";
import type { Model } from "./model.ts";
import type { Assistant } from "./sample.ts";
import { count, modelSettings } from "./settings.ts";

/** Pictures are PNG bytes. */
export type Messages = Message<Uint8Array>[];

export interface Opening {
  text: string;
  /** More may follow. Otherwise it is the whole reply. */
  open?: boolean;
}

export interface ReplyForm {
  /** A local model cannot start its reply in any other way. A hosted one can, so the prompt must name them too. */
  openings?: Opening[];
  maxTokens: number;
  /** Only a local model is assisted. */
  assistant?: Assistant;
  /** Each number gives another reply to the same messages. With one, a local model samples by default. */
  draw?: number;
  /** It is charged what the reply cost when it was first made, even if it now comes from the cache. */
  bill?: Usage;
  /** The reply must not be kept on disk. */
  isPrivate?: boolean;
  signal?: AbortSignal;
}

/** A reply from the cache counts as a call, and as no tokens. */
export interface Usage {
  calls: number;
  promptTokens: number;
  completionTokens: number;
}

export function noUsage(): Usage {
  return { calls: 0, promptTokens: 0, completionTokens: 0 };
}

export function charge(usage: Usage | undefined, cost: Usage): void {
  if (!usage) return;
  usage.calls += cost.calls;
  usage.promptTokens += cost.promptTokens;
  usage.completionTokens += cost.completionTokens;
}

/** How much a model can be shown. */
export interface Ruler {
  /** The tokens that a conversation and its reply may have. */
  readonly context: number;
  readonly seesPictures: boolean;
  /** What a local model resizes pictures to. */
  readonly maxPixels?: number;
  /** A hosted model's counts are estimates. */
  count(text: string): number;
  countPicture(png: Uint8Array): Promise<number>;
}

export interface Speaker extends Ruler {
  reply(messages: Messages, form: ReplyForm): Promise<string>;
}

/** Prompts are sized by `ruler`, whoever writes the replies. */
export function speakerOf(ruler: Ruler, reply: Speaker["reply"]): Speaker {
  const { context, seesPictures, maxPixels } = ruler;
  return {
    context,
    seesPictures,
    maxPixels,
    reply,
    count: (text) => ruler.count(text),
    countPicture: (png) => ruler.countPicture(png),
  };
}

export interface Responder extends Speaker, AsyncDisposable {
  readonly name: string;
  /** It runs here, with no adapter. */
  readonly isUntrained: boolean;
  readonly usage: Usage;
  /** Changes with anything besides the prompt that could change a reply. */
  digest(): Promise<string>;
}

export const responderSettings = modelSettings.extend({
  endpoint: z
    .url({ protocol: /^https?$/ })
    .optional()
    .describe(
      "an OpenAI-compatible API, such as http://127.0.0.1:8080/v1, which is then sent the pages; its key is DOCHOP_API_KEY",
    ),
  context: count
    .min(2048)
    .default(32_768)
    .describe("the most tokens in a conversation; a local model's own limit also holds"),
  pictures: z.boolean().optional().describe("show the model pictures of pages, as well as their text; on by default"),
  temperature: z.number().min(0).optional().describe("0 for a local model by default, and the endpoint's own default"),
  maxTokens: count
    .optional()
    .describe("the most tokens in any reply; 4096 for an endpoint, whose model may think first"),
  concurrency: count.max(256).default(4).describe("the most requests that an endpoint has at once"),
  timeout: z.number().positive().max(86_400).default(120).describe("the seconds that an endpoint has for a request"),
  retries: z.int().min(0).max(20).default(4).describe("after a 429, a server's error or a time-out"),
});

export type ResponderSettings = Omit<z.output<typeof responderSettings>, "model"> & {
  model?: string | Model;
  /** The variable that holds the endpoint's key, if that is not DOCHOP_API_KEY. */
  keyVariable?: string;
};

/** A loaded model stays its owner's: disposing of the responder leaves it alone. */
export async function openResponder(settings: ResponderSettings, reporting: Reporting): Promise<Responder> {
  const { endpoint, model, adapter } = settings;
  if (endpoint === undefined) return (await import("./local.ts")).LocalResponder.open(settings, reporting);
  if (typeof model !== "string")
    throw new InputError("An endpoint needs `model`: the name that it knows the model by.");
  if (adapter !== undefined) throw new InputError("An adapter cannot be used with an endpoint.");
  return new (await import("./hosted.ts")).HostedResponder({ ...settings, endpoint, model });
}
