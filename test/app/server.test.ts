/** The HTTP API, on servers that the tests start on loopback. */
import { exec } from "node:child_process";
import { once } from "node:events";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { promisify } from "node:util";
import * as fc from "fast-check";
import OpenAI from "openai";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { StopScanner } from "../../lib/app/server/stop.ts";
import { readExamples } from "../../lib/derive/examples.ts";
import { extract, serve } from "../../lib/index.ts";
import { folderWith, seeded } from "../derive/support.ts";
import { pdfOf, report } from "../documents/support.ts";
import { adapter, model, printed, schema } from "../extract/by-heart.ts";
import { fixture } from "../models/helpers.ts";

const bytes = pdfOf(printed("4", "-9", "007"));
const file = new File([bytes], "a.pdf");
const fields = { file, schema: JSON.stringify(schema) };

async function start(options = {}) {
  const labels = join(await folderWith(), "labels");
  const server = await serve({ model, port: 0, labels, ...options });
  onTestFinished(() => server[Symbol.asyncDispose]());
  const post = (path, parts, init = {}) => {
    const body = new FormData();
    for (const [name, value] of Object.entries(parts)) body.set(name, value);
    return fetch(`${server.url}/v1/${path}`, { method: "POST", body, ...init });
  };
  const openai = new OpenAI({ baseURL: `${server.url}/v1`, apiKey: options.token ?? "none", maxRetries: 0 });
  return { url: server.url, post, openai, labels };
}

const refusal = async (reply) => `${reply.status} ${(await reply.json()).error.message}`;
const streamed = { headers: { accept: "text/event-stream" } };
const eventsOf = async (reply) =>
  [...(await reply.text()).matchAll(/event: (\w+)\ndata: (.*)\n\n/g)].map(([, name, data]) => [name, JSON.parse(data)]);

describe("documents", () => {
  test("concurrent requests get the library's result, in the shape that OpenAPI promises", async () => {
    const { url, post } = await start();
    const [expected] = await extract({ files: { name: "a.pdf", bytes }, schema, model });
    expect(expected.fields.a.value).toBe(-5);
    const { paths } = await (await fetch(`${url}/openapi.json`)).json();
    const promised = z.fromJSONSchema(paths["/v1/extract"].post.responses[200].content["application/json"].schema);
    for (const reply of await Promise.all(Array.from({ length: 8 }, () => post("extract", fields)))) {
      const { a, c } = promised.parse(await reply.json()).fields;
      expect([a, c]).toEqual(
        ["a", "c"].map((key) => ({
          ...expected.fields[key],
          confidence: expect.closeTo(expected.fields[key].confidence, 4),
        })),
      );
    }
  });

  test("progress, steps and late errors come as events", async () => {
    const { post } = await start();
    const extracted = await eventsOf(await post("extract", fields, streamed));
    expect([extracted[0][0], extracted.at(-1)[1].fields.c.value]).toEqual(["progress", "007"]);
    const asked = await eventsOf(
      await post(
        "ask",
        { file: new File([report()], "r"), question: "Staff?", model: "base", method: "retrieval" },
        streamed,
      ),
    );
    expect(asked.filter(([name]) => name === "step").map(([, step]) => step)).toEqual(asked.at(-1)[1].trajectory);
    const damaged = await eventsOf(await post("extract", { ...fields, file: new File(["no"], "x") }, streamed));
    expect(damaged.at(-1)).toEqual([
      "error",
      { error: { type: "InputError", message: expect.stringContaining("unsupported") } },
    ]);
  });

  test("a review is saved as an example, and replaces only its own earlier line", async () => {
    const { post, labels } = await start();
    const data = join(labels, "pairs.jsonl");
    const save = (texts, more) =>
      post("examples", {
        file,
        review: JSON.stringify({ field: schema[0], evidence: texts.map((text) => ({ text, page: 1 })), ...more }),
      });
    await save(["4", "-9"], { formula: "sum" });
    const mine = readFileSync(data, "utf8").replace(/"id":"[^"]*"/, '"id":  "mine"');
    writeFileSync(data, mine);
    const saves = [save(["4", "-9"], { formula: "max" }), save([], { field: schema[2] })];
    await Promise.all(saves);
    expect(await (await save(["4", "-9"], { formula: "max - min" })).json()).toEqual({ data, examples: 3 });
    expect(await refusal(await save(["4"], { formula: "first", value: 5 }))).toMatch(/^400 .*gives 4, not 5/);
    expect((await readExamples(data)).map(({ answer }) => answer)).toEqual(["-5", "absent", "13"]);
    expect(readFileSync(data, "utf8").startsWith(mine)).toBe(true);
  });
});

test("the manual's curl commands work", async () => {
  const { url } = await start();
  const cwd = await folderWith({ "invoice.pdf": bytes, "report.pdf": report(), "fields.yaml": fields.schema });
  const commands = readFileSync("docs/serve.md", "utf8").match(/^curl .*/gm);
  const outputs = [];
  for (const command of commands)
    outputs.push((await promisify(exec)(command.replace("localhost:8321", url), { cwd })).stdout);
  expect(outputs).toEqual([expect.stringContaining('"value":-5'), expect.stringContaining("event: result")]);
});

describe("the official openai client", () => {
  const picture = readFileSync(join(fixture("images"), "tall.png"));
  const image = (url) => ({ type: "image_url", image_url: { url } });
  const content = [image(`data:image/png;base64,${picture.toString("base64")}`), { type: "text", text: "Hello" }];
  const chat = { model: "default", messages: [{ role: "user", content }], temperature: 0, max_tokens: 40 };
  const direct = (options) =>
    model.generate([{ type: "image", image: picture }, content[1]], { maxTokens: 40, ...options });

  test("gets the library's reply, whole or streamed", async () => {
    const { openai } = await start();
    const { text, tokens, finish } = await direct();
    const whole = await openai.chat.completions.create(chat);
    expect(whole).toMatchObject({
      choices: [{ message: { content: text }, finish_reason: finish }],
      usage: { completion_tokens: tokens.length },
    });

    const pieces = [];
    const stream = openai.chat.completions.stream({ ...chat, stream_options: { include_usage: true } });
    const final = await stream.on("content", (piece) => pieces.push(piece)).finalChatCompletion();
    expect(final).toMatchObject({ choices: [{ message: { content: text } }], usage: whole.usage });
    expect(pieces.length).toBeGreaterThan(3);

    const stop = text.slice(8, 12);
    const [cut] = (await openai.chat.completions.create({ ...chat, stop })).choices;
    expect([cut.message.content, cut.finish_reason]).toEqual([text.slice(0, text.indexOf(stop)), "stop"]);
  });

  test("chooses an adapter by name, even one that came after the start", async () => {
    const adapters = await folderWith();
    const { openai } = await start({ adapters });
    cpSync(adapter, join(adapters, "new"), { recursive: true });
    expect((await openai.models.list()).data.map(({ id }) => id)).toEqual(["default", "base", "new"]);
    const replies = await Promise.all(
      ["base", "new"].map((name) => openai.chat.completions.create({ ...chat, model: name })),
    );
    const expected = [await direct({ adapter: null }), await direct()].map(({ text }) => text);
    expect(replies.map(({ choices }) => choices[0].message.content)).toEqual(expected);
    expect(expected[0]).not.toBe(expected[1]);
  });

  test("is refused what would be fetched, opened or ignored", async () => {
    const { openai, post, url } = await start({ adapters: await folderWith() });
    const create = (changes) => openai.chat.completions.create({ ...chat, stream: true, ...changes });
    for (const place of [`${url}/style.css`, join(fixture("images"), "tall.png")])
      await expect(create({ messages: [{ role: "user", content: [image(place)] }] })).rejects.toThrow(/400 .*data URL/);
    await expect(create({ model: adapter })).rejects.toThrow(/404 .*default, base/);
    await expect(create({ n: 2 })).rejects.toThrow("only 1 is implemented");
    await expect(create({ tools: [] })).rejects.toThrow('unknown key "tools"');
    const path = join(await folderWith({ "s.json": fields.schema }), "s.json");
    expect(await refusal(await post("extract", { file, schema: path }))).toMatch(/^400 .*expected a list of fields/);
    expect(await refusal(await post("extract", { ...fields, file: path }))).toMatch(/^400 .*expected an uploaded file/);
  });

  test("a stop string is found however the text is cut", async () => {
    const word = fc.string({ unit: fc.constantFrom("a", "b", "c"), minLength: 1, maxLength: 3 });
    const scan = (pieces, stops) => {
      const scanner = new StopScanner(stops);
      return pieces.map((piece) => scanner.add(piece)).join("") + scanner.rest();
    };
    const property = fc.property(fc.array(word), fc.array(word, { maxLength: 2 }), (pieces, stops) => {
      const kept = scan(pieces, stops);
      expect(kept).toBe(scan([pieces.join("")], stops));
      expect(pieces.join("").startsWith(kept) && !stops.some((stop) => kept.includes(stop))).toBe(true);
    });
    await fc.assert(property, seeded);
  });
});

describe("guards", () => {
  async function statusOf(url, headers) {
    const [reply] = await once(request(`${url}/v1/models`, { headers }).end(), "response");
    return reply.resume().statusCode;
  }

  test("another host or origin is refused", async () => {
    const { url } = await start();
    const tries = [
      {},
      { origin: url },
      { host: "localhost:1" },
      { host: "example.test" },
      { origin: "http://example.test" },
      { origin: "null" },
    ];
    expect(await Promise.all(tries.map((headers) => statusOf(url, headers)))).toEqual([200, 200, 200, 403, 403, 403]);
  });

  test("any address but loopback needs a token", async () => {
    await expect(serve({ model, host: "0.0.0.0", token: "" })).rejects.toThrow("DOCHOP_TOKEN");
    const token = "0123456789abcdef";
    const { url, openai } = await start({ token });
    expect([await statusOf(url, {}), await statusOf(url, { authorization: "Bearer no" })]).toEqual([401, 401]);
    expect(await statusOf(url, { authorization: `Bearer ${token}`, host: "example.test" })).toBe(200);
    expect((await openai.models.list()).data).toHaveLength(2);
  });

  test("bodies and pages are limited", async () => {
    const { post } = await start({ maxMegabytes: 1, maxPages: 2 });
    expect(await refusal(await post("extract", { ...fields, file: new File([Buffer.alloc(1.01e6)], "x") }))).toMatch(
      /^413/,
    );
    expect(await refusal(await post("ask", { file: new File([report()], "r"), question: "?" }))).toMatch(
      /^400 .*3 pages, and the limit is 2/,
    );
  });

  test("a full queue refuses, and a client that leaves frees its place and the engine", async () => {
    const { post, url } = await start({ concurrency: 1, queue: 0 });
    const prepare = vi.spyOn(model, "prepare");
    onTestFinished(() => prepare.mockRestore());
    const long = new File([pdfOf(...Array(400).fill(printed("4")))], "long.pdf");
    const leave = new AbortController();
    const listed = JSON.stringify([{ ...schema[0], formula: "sum" }]);
    await post("extract", { file: long, schema: listed }, { ...streamed, signal: leave.signal });
    expect(await statusOf(url, {})).toBe(429);
    leave.abort();
    await vi.waitFor(async () => expect(await statusOf(url, {})).toBe(200));
    expect((await post("extract", fields)).status).toBe(200);
    expect(prepare.mock.calls.length).toBeLessThan(100);
  });
});
