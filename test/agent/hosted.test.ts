/** A hosted model's failures, its cache, and its key. */
import { afterEach, expect, test, vi } from "vitest";
import { EndpointError } from "../../lib/index.ts";
import { openResponder, responderSettings } from "../../lib/models/responder.ts";
import { complete, mockEndpoint } from "./mock-endpoint.ts";

afterEach(() => vi.unstubAllEnvs());

const open = (options, changes) => openResponder(responderSettings.parse({ ...options, ...changes }), {});
const say = (model, content = "Hello", form = {}) =>
  model.reply([{ role: "user", content }], { maxTokens: 9, ...form });
const status =
  (code, body = "", headers = {}) =>
  (response) =>
    response.writeHead(code, { "retry-after-ms": "1", "content-type": "application/json", ...headers }).end(body);
const stall = (response) => response.writeHead(200, { "content-type": "application/json" }).write("{");

test("429s, a server's errors, silence and a stalled body are tried again", async () => {
  const { options, requests } = await mockEndpoint(status(429), status(503), () => {}, stall, "<think>hm</think> Hi");
  expect(await say(await open(options, { timeout: 1 }))).toBe("Hi");
  expect(requests.length).toBe(5);
});

test.each([
  [status(429), "429"],
  [() => {}, "timed out"],
  [status(200, "{not json"), "did not reply in JSON"],
  [status(200, '{"choices": []}'), "did not reply with a chat completion"],
  [status(200, "<html>", { "content-type": "text/html" }), "did not reply with a chat completion"],
  [status(200, '{"choices": [{"message": {"content": null}, "finish_reason": "length"}]}'), "ran out of tokens"],
  [status(307, "", { location: "/elsewhere" }), "307"],
])("a failure names its cause, and is not cached: %#", async (reply, cause) => {
  const { options } = await mockEndpoint(reply, "Hi");
  const model = await open(options, { timeout: 1, retries: 0 });
  await expect(say(model)).rejects.toSatisfy(
    (error) => error instanceof EndpointError && error.message.includes(cause),
  );
  expect(await say(model)).toBe("Hi");
});

test("a reply is paid for once, unless it is private", async () => {
  const { options, requests } = await mockEndpoint("one", "two");
  const [first, second] = [await open(options), await open(options)];
  expect([await say(first), await say(second), await say(second, "Hello", { isPrivate: true })]).toEqual([
    "one",
    "one",
    "two",
  ]);
  expect([requests.length, second.usage]).toEqual([2, { calls: 2, promptTokens: 10, completionTokens: 2 }]);
});

test("no more requests are open than allowed", async () => {
  let [running, most] = [0, 0];
  const { options } = await mockEndpoint((response) => {
    most = Math.max(most, ++running);
    setTimeout(() => running-- && complete(response, "Hi"), 100);
  });
  const model = await open(options, { concurrency: 2 });
  await Promise.all([..."abcdef"].map((letter) => say(model, letter)));
  expect(most).toBe(2);
});

test("only dochop's key is sent, and it is never repeated", async () => {
  vi.stubEnv("OPENAI_API_KEY", "for-openai-alone").stubEnv("OPENAI_CUSTOM_HEADERS", "x-secret: for-openai-alone");
  const { options, requests } = await mockEndpoint(
    "Hi",
    status(401, '{"error": {"message": "wrong key key-for-tests"}}'),
  );
  await say(await open(options));
  expect(JSON.stringify(requests[0].headers)).not.toMatch(/authorization|for-openai/);

  vi.stubEnv("DOCHOP_API_KEY", "key-for-tests");
  await expect(say(await open(options), "Again")).rejects.toThrow("wrong key [key]");
  expect(requests[1].headers.authorization).toBe("Bearer key-for-tests");
  await expect(open(options, { endpoint: options.endpoint.replace("//", "//me:secret@") })).rejects.toThrow(
    "no password",
  );
});

test("an abort ends the wait", async () => {
  const { options } = await mockEndpoint(() => {});
  await expect(say(await open(options), "Hello", { signal: AbortSignal.timeout(50) })).rejects.toMatchObject({
    name: "TimeoutError",
  });
});
