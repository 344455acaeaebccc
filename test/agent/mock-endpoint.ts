/** An OpenAI-compatible server on loopback, with scripted replies. */
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";

let servers = 0;

export function complete(response, content) {
  response.setHeader("content-type", "application/json");
  response.end(
    JSON.stringify({ choices: [{ message: { content } }], usage: { prompt_tokens: 10, completion_tokens: 2 } }),
  );
}

/** A reply is a text, or a function of the response and the request's body. The last one is repeated. */
export async function mockEndpoint(...replies) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const body = await json(request);
    const reply = replies[Math.min(requests.push({ body, headers: request.headers }), replies.length) - 1];
    if (typeof reply === "string") complete(response, reply);
    else reply(response, body);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  // A port may come round again, and its cached replies must not.
  const model = `mock-${process.pid}-${servers++}`;
  return { requests, options: { endpoint: `http://127.0.0.1:${server.address().port}/v1`, model } };
}
