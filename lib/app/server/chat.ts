/** OpenAI's chat completions and model list. A parameter that would change the reply, and is not implemented, is refused. */
import { randomInt, randomUUID } from "node:crypto";
import { z } from "zod";
import type { Message } from "../../models/chat.ts";
import type { Model } from "../../models/model.ts";
import { sample } from "../../models/sample.ts";
import { count, samplingSettings } from "../../models/settings.ts";
import { type Models, modelName } from "./models.ts";
import { json, type Route, route } from "./route.ts";
import { StopScanner } from "./stop.ts";

const text = z.string().max(2e6);
const dataUrl = /^data:image\/[\w.+-]+;base64,/;
const part = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text }),
  z.object({
    type: z.literal("image_url"),
    image_url: z.object({ url: z.string().regex(dataUrl, "must be a base64 data URL, because no URL is fetched") }),
  }),
]);
const onlyAs = (allowed: number | boolean) => z.literal(allowed, `only ${allowed} is implemented`).nullish();

const chatRequest = z.strictObject({
  model: modelName,
  messages: z
    .array(
      z.object({
        role: z.enum(["system", "developer", "user", "assistant"]),
        content: z.union([text, z.array(part).max(64)]),
      }),
    )
    .min(1),
  max_completion_tokens: count.nullish().describe(`${samplingSettings.parse({}).maxTokens} by default`),
  max_tokens: count.nullish(),
  temperature: z.number().min(0).max(2).nullish().describe("1 by default"),
  top_p: z.number().gt(0).max(1).nullish(),
  seed: z.int().nullish().describe("Drawn anew for each request by default"),
  stop: z.union([z.string().min(1).max(200), z.array(z.string().min(1).max(200)).max(4)]).nullish(),
  stream: z.boolean().nullish(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).nullish(),
  n: onlyAs(1),
  frequency_penalty: onlyAs(0),
  presence_penalty: onlyAs(0),
  logprobs: onlyAs(false),
  store: onlyAs(false),
  user: z.string().nullish(),
});
type ChatRequest = z.output<typeof chatRequest>;

const completion = z.object({
  id: z.string(),
  object: z.literal("chat.completion"),
  created: z.int(),
  model: z.string(),
  choices: z.array(
    z.object({
      index: z.int(),
      message: z.object({ role: z.literal("assistant"), content: z.string(), refusal: z.null() }),
      logprobs: z.null(),
      finish_reason: z.enum(["stop", "length"]),
    }),
  ),
  usage: z.object({ prompt_tokens: z.int(), completion_tokens: z.int(), total_tokens: z.int() }),
});

const modelList = z.object({
  object: z.literal("list"),
  data: z.array(z.object({ id: z.string(), object: z.literal("model"), created: z.int(), owned_by: z.string() })),
});

const now = () => Math.floor(Date.now() / 1000);

export function chatRoutes(models: Models): Route[] {
  const started = now();
  return [
    route<undefined, z.output<typeof modelList>>({
      path: "/v1/models",
      summary: "List the names that `model` may have",
      output: modelList,
      handle: async () => ({
        object: "list",
        data: (await models.names()).map((id) => ({ id, object: "model", created: started, owned_by: "dochop" })),
      }),
    }),
    route<ChatRequest, z.output<typeof completion>>({
      path: "/v1/chat/completions",
      summary: "Reply to a conversation, as OpenAI's API does",
      body: json(chatRequest),
      output: completion,
      events: "With `stream`: OpenAI's chunks, then `[DONE]`",
      async handle(request, { signal, send }) {
        const model = await models.named(request.model);
        const head = { id: `chatcmpl-${randomUUID()}`, created: now(), model: request.model };
        if (!request.stream) {
          const { content, finish_reason, usage } = await reply(model, request, signal);
          const message = { role: "assistant", content, refusal: null } as const;
          return {
            ...head,
            object: "chat.completion",
            choices: [{ index: 0, message, logprobs: null, finish_reason }],
            usage,
          };
        }

        const chunk = { ...head, object: "chat.completion.chunk" };
        let role: "assistant" | undefined = "assistant";
        const write = (content: string, finish_reason: string | null = null) => {
          send({ ...chunk, choices: [{ index: 0, delta: { role, content }, finish_reason }] });
          role = undefined;
        };
        const { finish_reason, usage } = await reply(model, request, signal, write);
        write("", finish_reason);
        if (request.stream_options?.include_usage) send({ ...chunk, choices: [], usage });
        send("[DONE]");
        return undefined;
      },
    }),
  ];
}

async function reply(model: Model, request: ChatRequest, signal: AbortSignal, write?: (text: string) => void) {
  const prompts = await model.load([await model.prepare(request.messages.map(messageOf))]);
  const scanner = new StopScanner([request.stop ?? []].flat());
  const stopped = new AbortController();
  let [content, written] = ["", 0];
  const take = (piece: string) => {
    content += piece;
    if (piece) write?.(piece);
  };
  const finish = await sample(
    model,
    prompts.map((prompt) => ({ prompt, key: [0] })),
    {
      maxTokens: request.max_completion_tokens ?? request.max_tokens ?? undefined,
      temperature: request.temperature ?? 1,
      topP: request.top_p ?? undefined,
      seed: request.seed ?? randomInt(2 ** 47),
      signal: AbortSignal.any([signal, stopped.signal]),
      onText(piece) {
        written += piece.tokens.length;
        take(scanner.add(piece.text));
        if (scanner.hasStopped) stopped.abort();
      },
    },
  ).then(
    (replies) => replies[0]?.[0]?.finish,
    (error) => (scanner.hasStopped ? undefined : Promise.reject(error)),
  );
  take(scanner.rest());
  const read = prompts[0]?.tokens.length ?? 0;
  return {
    content,
    finish_reason: finish === "length" && !scanner.hasStopped ? ("length" as const) : ("stop" as const),
    usage: { prompt_tokens: read, completion_tokens: written, total_tokens: read + written },
  };
}

/** Pictures are always bytes here. A string would be taken for a path. */
function messageOf({ role, content }: ChatRequest["messages"][number]): Message<Uint8Array> {
  const bytesOf = (url: string) => Buffer.from(url.replace(dataUrl, ""), "base64");
  return {
    role: role === "developer" ? "system" : role,
    content:
      typeof content === "string"
        ? content
        : content.map((each) => (each.type === "text" ? each : { type: "image", image: bytesOf(each.image_url.url) })),
  };
}
