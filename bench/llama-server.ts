/** llama.cpp's server, answering prompts about pages. */
import { spawn } from "node:child_process";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { request } from "node:http";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import type { Answers, Questions } from "./extraction.ts";
import { folder } from "./llama-cpp.ts";

const slots = 10;

interface Reply {
  choices: [{ message: { content: string } }];
  usage: { prompt_tokens: number };
}

/** Each slot takes a page, and asks its prompts in turn, so that all but the first find the page in the prompt cache. */
export async function askLlamaServer(converted: string, { pages, prompts, maxTokens }: Questions): Promise<Answers> {
  const scratch = await mkdtemp(join(tmpdir(), "dochop-bench-"));
  const socketPath = join(scratch, "server.sock");
  const flags = {
    "--model": join(converted, "model.gguf"),
    "--mmproj": join(converted, "mmproj.gguf"),
    "--host": socketPath,
    "--threads": availableParallelism(),
    "--parallel": slots,
    "--ctx-size": 1280 * slots,
    "--flash-attn": process.env.DOCHOP_LLAMA_FLASH ?? "on",
  };
  const server = spawn(join(folder, "build/bin/llama-server"), Object.entries(flags).flat().map(String), {
    stdio: "ignore",
  });
  const call = (path: string, body?: object) =>
    new Promise<unknown>((resolve, reject) => {
      request({ socketPath, path, method: body ? "POST" : "GET" }, (response) =>
        response.statusCode === 200
          ? resolve(json(response))
          : reject(new Error(`llama-server answered ${response.resume().statusCode}`)),
      )
        .on("error", reject)
        .end(JSON.stringify(body));
    });

  try {
    while (!(await call("/health").catch(() => false))) {
      if (server.exitCode !== null) throw new Error("llama-server did not start.");
      await setTimeout(200);
    }
    const start = performance.now();
    const answers: Omit<Answers, "seconds"> = { promptTokens: 0, replies: pages.map(() => []) };
    const waiting = pages.entries();
    const work = async (slot: number) => {
      for (const [index, page] of waiting) {
        const image = {
          type: "image_url",
          image_url: { url: `data:image/jpeg;base64,${await readFile(page, "base64")}` },
        };
        for (const text of prompts) {
          const messages = [{ role: "user", content: [image, { type: "text", text }] }];
          const body = { messages, temperature: 0, max_tokens: maxTokens, id_slot: slot, cache_prompt: true };
          const { choices, usage } = (await call("/v1/chat/completions", body)) as Reply;
          answers.replies[index]?.push(choices[0].message.content);
          answers.promptTokens += usage.prompt_tokens;
        }
      }
    };
    await Promise.all(Array.from({ length: slots }, (_, slot) => work(slot)));
    return { ...answers, seconds: (performance.now() - start) / 1000 };
  } finally {
    server.kill();
    await rm(scratch, { recursive: true });
  }
}
