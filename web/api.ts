/** Calls to the server. The token, where it needs one, is kept for this tab alone. */
import type { Progress } from "#lib/progress.js";

type Form = Record<string, string | number | File | undefined>;

interface Options {
  form?: Form;
  json?: object;
  signal?: AbortSignal;
  onEvent?(name: string, data: unknown): void;
}

export class Failure extends Error {
  constructor(
    message: string,
    readonly status?: number,
  ) {
    super(message);
  }
}

export function keepToken(token: string): void {
  sessionStorage.setItem("token", token);
}

export async function call<Result>(path: string, { form, json, signal, onEvent }: Options = {}): Promise<Result> {
  const token = sessionStorage.getItem("token");
  const response = await fetch(`v1/${path}`, {
    method: form || json ? "POST" : "GET",
    body: form ? formOf(form) : JSON.stringify(json),
    headers: {
      ...(token && { Authorization: `Bearer ${token}` }),
      ...(json && { "Content-Type": "application/json" }),
      ...(onEvent && { Accept: "text/event-stream" }),
    },
    signal,
  });
  if (!response.ok) throw new Failure((await response.json()).error.message, response.status);
  if (response.headers.get("Content-Type") !== "text/event-stream") return response.json();
  for await (const { name, data } of eventsOf(response)) {
    if (name === "result") return data;
    if (name === "error") throw new Failure(data.error.message);
    onEvent?.(name, data);
  }
  throw new Failure("The server stopped before it had finished.");
}

export function messageOf(error: unknown): string {
  return error instanceof Failure ? error.message : "The server cannot be reached.";
}

export function describe(progress: Progress): string {
  return "note" in progress
    ? progress.note
    : `${progress.task}: ${progress.detail ?? `${progress.done} of ${progress.total}`}`;
}

function formOf(form: Form): FormData {
  const data = new FormData();
  for (const [name, value] of Object.entries(form))
    if (value) data.set(name, value instanceof File ? value : String(value));
  return data;
}

/** EventSource cannot post. The server writes each event as a line for its name and a line for its data. */
async function* eventsOf({ body }: Response) {
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let held = "";
  for (let part = await reader?.read(); part?.done === false; part = await reader?.read()) {
    const events = (held + part.value).split("\n\n");
    held = events.pop() ?? "";
    for (const [name = "", data = ""] of events.map((event) => event.split("\n")))
      yield { name: name.slice("event: ".length), data: JSON.parse(data.slice("data: ".length)) };
  }
}
