/** The server beside the library: throughput with several clients, a request's overhead, and memory over many requests. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import OpenAI from "openai";
import { extract, loadModel } from "#lib/index.js";
import { median, sum } from "#lib/numbers.js";
import { firstFields, receipts } from "./inputs.ts";

const topics = ["rain", "tea", "trains", "owls", "bridges", "salt", "chess", "maps"];

/** In a process of its own, as users run it. */
async function startServer(...flags: string[]) {
  const args = ["dist/cli/main.js", "serve", "--json", "--port", "0", "--no-cache", ...flags];
  const child = spawn(process.execPath, args, { stdio: ["ignore", "pipe", "inherit"] });
  const { url } = JSON.parse((await once(child.stdout, "data")).toString());
  const openai = new OpenAI({ baseURL: `${url}/v1`, apiKey: "none" });
  return {
    async write(topic: string, tokens: number) {
      const messages = [{ role: "user" as const, content: `Write a long essay about ${topic}.` }];
      const reply = await openai.chat.completions.create({
        model: "base",
        messages,
        temperature: 0,
        max_tokens: tokens,
      });
      return { text: reply.choices[0]?.message.content, tokens: reply.usage?.completion_tokens ?? 0 };
    },
    async extract(bytes: Buffer<ArrayBuffer>, schema: object) {
      const body = new FormData();
      body.set("file", new Blob([bytes]));
      body.set("schema", JSON.stringify(schema));
      const reply = await fetch(`${url}/v1/extract`, { method: "POST", body });
      if (!reply.ok) throw new Error(await reply.text());
      return reply.json();
    },
    megabytes: () => Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, "utf8"))?.[1]) / 1e3,
    [Symbol.dispose]: () => void child.kill(),
  };
}

async function timed<T>(work: () => Promise<T>): Promise<[number, T]> {
  const start = performance.now();
  const result = await work();
  return [(performance.now() - start) / 1000, result];
}

/** Eight essays of up to 128 tokens, from one client in turn and from eight at once. */
export async function timeClients(adapter: string, dtype: string): Promise<string> {
  using server = await startServer("--adapter", adapter, "--dtype", dtype);
  await server.write("warming up", 8);
  const alone: Awaited<ReturnType<typeof server.write>>[] = [];
  const [one] = await timed(async () => {
    for (const topic of topics) alone.push(await server.write(topic, 128));
  });
  const [eight, together] = await timed(() => Promise.all(topics.map((topic) => server.write(topic, 128))));
  const [slow = 0, fast = 0] = [[alone, one] as const, [together, eight] as const].map(
    ([replies, seconds]) => sum(replies.map(({ tokens }) => tokens)) / seconds,
  );
  const same = alone.filter(({ text }, index) => text === together[index]?.text).length;
  return `${dtype}: ${slow.toFixed(0)} and ${fast.toFixed(0)} tokens/s, ${(fast / slow).toFixed(2)}x; ${same} of 8 replies are the same`;
}

/** Each of 12 receipts is extracted once by each, and they take turns to go first. */
export async function timeOverhead(adapter: string): Promise<string> {
  using server = await startServer("--adapter", adapter);
  await using model = await loadModel({ adapter });
  const ratios = [];
  for (const [index, examples] of (await receipts(13)).entries()) {
    const [bytes, schema] = [readFileSync(examples[0]?.images[0] ?? ""), examples.map(({ field }) => field)];
    const ways = [
      () => server.extract(bytes, schema),
      () => extract({ files: { name: "", bytes }, schema, model, cache: false }),
    ];
    const seconds = [0, 0];
    for (const way of index % 2 ? [0, 1] : [1, 0]) [seconds[way]] = await timed(ways[way] as () => Promise<unknown>);
    if (index > 0) ratios.push((seconds[0] ?? 0) / (seconds[1] ?? 0));
  }
  const spread = [Math.min(...ratios), Math.max(...ratios)].map((ratio) => ratio.toFixed(3)).join(" to ");
  return `A request takes ${median(ratios).toFixed(3)} of the library call's time (${spread})`;
}

/** Half are chats, and half extractions from 8 receipts, with a new description each. */
export async function watchMemory(adapter: string): Promise<string> {
  using server = await startServer("--adapter", adapter, "--max-pixels", "262144", "--ocr", "none");
  const pages = (await firstFields(8)).map(({ images }) => readFileSync(images[0] ?? ""));
  const sizes = [];
  for (let done = 0; done < 1000; done += 8) {
    const schema = [{ key: "total", description: `The printed total, number ${done}.` }];
    const requests = pages.map((page, index) =>
      done % 16 ? server.write(`the year ${done + index}`, 8) : server.extract(page, schema),
    );
    await Promise.all(requests);
    if ((done + 8) % 200 === 0) sizes.push(server.megabytes().toFixed(0));
  }
  return `MB after each 200 requests: ${sizes.join(", ")}`;
}
