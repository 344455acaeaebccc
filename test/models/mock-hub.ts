/** A hub on the loopback interface. As the real one does, it sends weights from another origin. */
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";

export const MODEL = "owner/model";

export class MockHub {
  commit = "a".repeat(40);
  readonly requests: { origin: "hub" | "storage"; method?: string; file: string; token?: string; range?: string }[] =
    [];
  /** Answers every request to the hub with this status. */
  status?: number;
  /** Sends the stored bytes, in one way or another. */
  send = (response: ServerResponse, bytes: Buffer): unknown => response.end(bytes);
  honoursRanges = true;
  readonly #hub = serve((request, response) => this.#resolve(request, response));
  readonly #storage = serve((request, response) => this.#store(request, response));

  constructor(readonly files: Map<string, Buffer>) {}

  async endpoint(): Promise<string> {
    return (await this.#hub).origin;
  }

  async close(): Promise<void> {
    for (const { server } of [await this.#hub, await this.#storage]) server.close().closeAllConnections();
  }

  async #resolve(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const [, model, file = ""] = /^\/(.+)\/resolve\/[^/]+\/(.+)$/.exec(request.url ?? "") ?? [];
    this.#record("hub", request, file);
    if (model === "owner/renamed")
      return response.writeHead(307, { location: request.url?.replace(model, MODEL) }).end();

    const bytes = model === MODEL ? this.files.get(file) : undefined;
    if (this.status || !bytes) return response.writeHead(this.status ?? 404).end();
    response.setHeader("x-repo-commit", this.commit);
    if (!file.endsWith(".safetensors")) {
      const hash = createHash("sha1").update(`blob ${bytes.length}\0`).update(bytes).digest("hex");
      return response.writeHead(200, { etag: `W/"${hash}"`, "content-length": bytes.length }).end(bytes);
    }
    const location = `${(await this.#storage).origin}/${file}`;
    const hash = createHash("sha256").update(bytes).digest("hex");
    return response.writeHead(302, { location, "x-linked-etag": `"${hash}"`, "x-linked-size": bytes.length }).end();
  }

  #store(request: IncomingMessage, response: ServerResponse): void {
    const file = request.url?.slice(1) ?? "";
    this.#record("storage", request, file);
    const start = this.honoursRanges ? Number(request.headers.range?.match(/\d+/) ?? 0) : 0;
    const bytes = this.files.get(file)?.subarray(start) ?? Buffer.of();
    this.send(response.writeHead(start > 0 ? 206 : 200, { "content-length": bytes.length }), bytes);
  }

  #record(origin: "hub" | "storage", { method, headers }: IncomingMessage, file: string): void {
    this.requests.push({ origin, method, file, token: headers.authorization, range: headers.range });
  }
}

async function serve(listener: RequestListener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  return { server, origin: `http://127.0.0.1:${(server.address() as AddressInfo).port}` };
}
