/** Replies from an OpenAI-compatible endpoint: a few at a time, retried, cached and counted. */
import OpenAI from "openai";
import pLimit, { type LimitFunction } from "p-limit";
import { z } from "zod";
import { cacheFolder } from "../cache.ts";
import { EndpointError, InputError, messageOf } from "../errors.ts";
import { digest } from "../journal.ts";
import { Store } from "../store.ts";
import { partsOf } from "./chat.ts";
import {
  charge,
  type Messages,
  noUsage,
  type ReplyForm,
  type Responder,
  type ResponderSettings,
  type Usage,
} from "./responder.ts";

const Completion = z.object({
  choices: z.tuple(
    [z.object({ message: z.object({ content: z.string().nullish() }), finish_reason: z.string().nullish() })],
    z.unknown(),
  ),
  usage: z.object({ prompt_tokens: z.number(), completion_tokens: z.number() }).partial().nullish(),
});

const [defaultMaxTokens, tokensPerPicture, bytesPerToken] = [4096, 1200, 3];

export class HostedResponder implements Responder {
  readonly name: string;
  readonly context: number;
  readonly seesPictures: boolean;
  readonly isUntrained = false;
  readonly usage = noUsage();
  readonly #client: OpenAI;
  readonly #limit: LimitFunction;
  readonly #key: string | undefined;
  readonly #origin: string;

  constructor(private readonly settings: ResponderSettings & { endpoint: string; model: string }) {
    const { origin, username, password, search } = new URL(settings.endpoint);
    if (username || password || search)
      throw new InputError("The endpoint must have no password or query. Put its key in DOCHOP_API_KEY.");
    // OpenAI's key goes to OpenAI alone, and so do the other headers that its client takes from the environment.
    const isOpenAi = origin === "https://api.openai.com";
    const key =
      (process.env[settings.keyVariable ?? "DOCHOP_API_KEY"] || (isOpenAi ? process.env.OPENAI_API_KEY : ""))?.trim() ||
      undefined;
    const headers = { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) };
    this.#client = new OpenAI({
      baseURL: settings.endpoint,
      apiKey: key ?? "none",
      logLevel: "off",
      maxRetries: settings.retries,
      timeout: Math.ceil(1000 * settings.timeout),
      fetch: async (url, request) => {
        // A redirect would send the pages somewhere that the user did not name.
        const response = await fetch(url, { ...request, ...(!isOpenAi && { headers }), redirect: "manual" });
        // Read here, so that a body that stalls or breaks off is timed out and retried too.
        return new Response(response.body && (await response.arrayBuffer()), response);
      },
    });
    [this.#key, this.#origin, this.#limit] = [key, origin, pLimit(settings.concurrency)];
    [this.name, this.context, this.seesPictures] = [settings.model, settings.context, settings.pictures !== false];
  }

  count(text: string): number {
    return Math.ceil(Buffer.byteLength(text) / bytesPerToken);
  }

  async countPicture(): Promise<number> {
    return tokensPerPicture;
  }

  async reply(messages: Messages, { draw = 0, bill, isPrivate, signal }: ReplyForm): Promise<string> {
    const { endpoint, model, temperature, seed, maxTokens = defaultMaxTokens } = this.settings;
    const body = { model, messages: messages.map(toWire), temperature, max_completion_tokens: maxTokens };
    this.usage.calls++;
    const store = new Store(isPrivate ? undefined : cacheFolder("replies", digest(endpoint, model).slice(0, 16)));
    const key = digest(JSON.stringify([body, seed, draw]));
    const { text, cost } = await store.keep(key, () => this.#limit(() => this.#request(body, signal)));
    charge(bill, cost);
    return text;
  }

  async digest(): Promise<string> {
    const { endpoint, model, temperature, maxTokens, seed } = this.settings;
    return digest(JSON.stringify([endpoint, model, temperature, maxTokens, seed, this.context, this.seesPictures]));
  }

  async [Symbol.asyncDispose](): Promise<void> {}

  async #request(
    body: OpenAI.ChatCompletionCreateParamsNonStreaming,
    signal?: AbortSignal,
  ): Promise<{ text: string; cost: Usage }> {
    const fail = (what: string) => new EndpointError(this.#withoutKey(`${this.#origin} ${what}`).slice(0, 500));
    // The client never removes its listener, so it gets a signal of its own.
    const own = signal && AbortSignal.any([signal]);
    const reply = await this.#client.chat.completions.create(body, { signal: own }).catch((error) => {
      signal?.throwIfAborted();
      throw fail(error instanceof SyntaxError ? "did not reply in JSON." : `failed: ${messageOf(error)}`);
    });
    const { data } = Completion.safeParse(reply);
    if (!data) throw fail("did not reply with a chat completion. Does the endpoint end in /v1?");
    const [{ message, finish_reason }] = data.choices;
    const { prompt_tokens: promptTokens = 0, completion_tokens: completionTokens = 0 } = data.usage ?? {};
    charge(this.usage, { calls: 0, promptTokens, completionTokens });
    const text = (message.content ?? "").replace(/^\s*<think>.*?(<\/think>|$)/s, "").trim();
    if (text === "" && finish_reason === "length") throw fail("ran out of tokens before it replied. Raise maxTokens.");
    return { text: this.#withoutKey(text), cost: { calls: 1, promptTokens, completionTokens } };
  }

  /** Servers repeat a key that they refuse. One as short as `none` is only a placeholder, and may well be a word. */
  #withoutKey(text: string): string {
    return this.#key && this.#key.length >= 8 ? text.replaceAll(this.#key, "[key]") : text;
  }
}

function toWire({ role, content }: Messages[number]): OpenAI.ChatCompletionMessageParam {
  const parts = partsOf(content);
  if (parts.every((part) => part.type === "text")) return { role, content: parts.map(({ text }) => text).join("") };
  const urlOf = (png: Uint8Array) => `data:image/png;base64,${Buffer.from(png).toString("base64")}`;
  return {
    role: "user",
    content: parts.map((part) =>
      part.type === "text" ? part : { type: "image_url", image_url: { url: urlOf(part.image) } },
    ),
  };
}
