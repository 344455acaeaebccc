/** A route is described once. That checks its requests, sends its result whole or as events, and makes its OpenAPI entry. */
import type { HttpBindings } from "@hono/node-server";
import type { Context, Hono } from "hono";
import type { ContentfulStatusCode } from "hono/utils/http-status";
import type { z } from "zod";
import { DochopError, InputError, MemoryError, ModelError, messageOf } from "../../errors.ts";
import { parse } from "../../validate.ts";

export interface Environment {
  Bindings: HttpBindings;
  /** It aborts when the client leaves. */
  Variables: { signal: AbortSignal };
}
export type App = Hono<Environment>;

export interface Job {
  signal: AbortSignal;
  /** Whether the client's Accept header asks for events. */
  acceptsEvents: boolean;
  /** The first event starts the reply, so an error before it still gets its own status. Text is sent as it is. */
  send(data: object | string, event?: string): void;
}

export interface Route<Input = unknown, Output = unknown> {
  path: string;
  summary: string;
  /** Without one, it is a GET. */
  body?: { type: "application/json" | "multipart/form-data"; schema: z.ZodType<Input> };
  output: z.ZodType<Output>;
  /** When it sends events, and which. */
  events?: string;
  /** Gives nothing if its events were the whole reply. */
  handle(input: Input, job: Job): Promise<Output | undefined>;
}

export function route<Input, Output>(description: Route<Input, Output>): Route {
  return description;
}

export function json<Input>(schema: z.ZodType<Input>): Route<Input>["body"] {
  return { type: "application/json", schema };
}

export function form<Input>(schema: z.ZodType<Input>): Route<Input>["body"] {
  return { type: "multipart/form-data", schema };
}

/** A request that is turned away with a status of its own. */
export class Refusal extends InputError {
  constructor(
    readonly status: ContentfulStatusCode,
    message: string,
  ) {
    super(message);
  }
}

export function mount(app: App, { path, body, handle }: Route): void {
  app.on(body ? "POST" : "GET", path, async (context) => {
    const input = body && parse(body.schema, await readBody(context, body.type), "The request");
    const events = new Events();
    const acceptsEvents = context.req.header("accept")?.includes("text/event-stream") ?? false;
    const work = handle(input, { signal: context.var.signal, acceptsEvents, send: events.send });
    await Promise.race([events.started, work]);
    if (!events.hasStarted) return context.json(await work);
    void work
      .then((result) => result && events.send(result, "result"))
      .catch((error) => events.send(describe(error).body, "error"))
      .finally(() => events.end());
    return context.body(events.stream, 200, { "Content-Type": "text/event-stream" });
  });
}

async function readBody({ req }: Context, type: string): Promise<unknown> {
  if (!req.header("content-type")?.toLowerCase().startsWith(type)) throw new Refusal(415, `The body must be ${type}.`);
  return (type === "application/json" ? req.json() : req.parseBody({ all: true })).catch((error) => {
    throw new InputError(`The body is not valid ${type}: ${messageOf(error)}`);
  });
}

export function failure(error: unknown, context: Context): Response {
  const { status, body } = describe(error);
  return context.json(body, status);
}

/** In the form that OpenAI's clients read. A bug's details go to the log alone. */
function describe(error: unknown): { status: ContentfulStatusCode; body: object } {
  const answer = (status: ContentfulStatusCode, message: string, type: string) => ({
    status,
    body: { error: { message, type } },
  });
  if (error instanceof Refusal) return answer(error.status, error.message, "InputError");
  if (error instanceof InputError || error instanceof ModelError) return answer(400, error.message, error.name);
  if (error instanceof DochopError) return answer(error instanceof MemoryError ? 503 : 500, error.message, error.name);
  console.error(error);
  return answer(500, "The server failed. Its log has the cause.", "Error");
}

/** Server-sent events. Those for a client that has left are dropped. */
class Events {
  readonly #pipe = new TextEncoderStream();
  readonly #writer = this.#pipe.writable.getWriter();
  readonly stream = this.#pipe.readable;
  hasStarted = false;
  readonly #start = Promise.withResolvers<void>();
  readonly started = this.#start.promise;

  readonly send: Job["send"] = (data, event) => {
    this.hasStarted = true;
    this.#start.resolve();
    const line = typeof data === "string" ? data : JSON.stringify(data);
    this.#writer.write(`${event ? `event: ${event}\n` : ""}data: ${line}\n\n`).catch(() => {});
  };

  end(): void {
    this.#writer.close().catch(() => {});
  }
}
