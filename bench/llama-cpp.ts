/** llama.cpp's times for the same phases as inference.ts, each at the best of its attention settings. */
import { execFileSync, spawnSync } from "node:child_process";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { cacheFolder } from "#lib/cache.js";
import { decodeTokens } from "./inference.ts";

export const folder = cacheFolder("llama.cpp");

/** Builds llama.cpp, and converts the checkpoint into the folder `into`. Each is done once. */
export function prepareLlamaCpp(checkpoint: string, into = folder): void {
  execFileSync("bench/peers/build_llama_cpp.sh", [checkpoint, folder, into], {
    stdio: ["ignore", process.stderr, process.stderr],
  });
}

export function timeLlamaCpp(image: string, promptTokens: number) {
  const runs = ["on", "off"].map((flash) => {
    const seeing = run("llama-mtmd-cli", flash, [
      "--mmproj",
      join(folder, "mmproj.gguf"),
      "--image",
      image,
      "-p",
      "Total?",
      "-n",
      "1",
      "-lv",
      "3",
    ]);
    const encodings = [...seeing.matchAll(/encoding done in (\d+) ms/g)].map((match) => Number(match[1]) / 1000);
    if (encodings.length === 0) throw new Error(`llama.cpp reported no encoding time:\n${seeing}`);

    // The prompt is shared by the rows, as it is in dochop.
    const sizes = [
      "-npp",
      String(promptTokens),
      "-ntg",
      String(decodeTokens),
      "-npl",
      "1,8,1,8",
      "-pps",
      "-kvu",
      "-c",
      "4096",
    ];
    const output = run("llama-batched-bench", flash, [...sizes, "--output-format", "jsonl"]);
    const lines: { pl: number; t_pp: number; t_tg: number }[] = (output.match(/^\{"n_kv_max".*$/gm) ?? []).map((line) =>
      JSON.parse(line),
    );
    const decode = (rows: number) =>
      Math.min(...lines.filter(({ pl }) => pl === rows).map(({ t_tg }) => t_tg / decodeTokens));
    return {
      vision: encodings.reduce((a, b) => a + b),
      prefill: Math.min(...lines.map(({ t_pp }) => t_pp)),
      decode1: decode(1),
      decode8: decode(8),
    };
  });
  return (phase: keyof (typeof runs)[number]) => Math.min(...runs.map((each) => each[phase]));
}

function run(program: string, flash: string, args: string[]): string {
  const common = ["-m", join(folder, "model.gguf"), "-t", String(availableParallelism()), "-fa", flash];
  const { status, stdout, stderr } = spawnSync(join(folder, "build/bin", program), [...common, ...args], {
    encoding: "utf8",
  });
  if (status !== 0) throw new Error(`${program} failed:\n${stderr}`);
  return stdout + stderr;
}
