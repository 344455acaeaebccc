/** A tiny model with room for an agent, and what reads a run's files. */
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { synth } from "../../lib/index.ts";
import { copyOf, temporaryFolder } from "../models/helpers.ts";

export function roomy(name) {
  return copyOf(name, {
    "config.json": { [`${name === "qwen3" ? "" : "text_config."}max_position_embeddings`]: 16384 },
  });
}

export async function reports(count = 1) {
  return (await synth({ kind: "long", count, out: temporaryFolder() })).data;
}

export const linesOf = (file) => readFileSync(file, "utf8").split("\n").filter(Boolean).map(JSON.parse);

/** The results, without the record of progress. */
export function filesIn(folder) {
  const names = readdirSync(folder, { recursive: true }).filter((name) => /\.(jsonl|png)$/.test(name));
  return Object.fromEntries(names.sort().map((name) => [name, readFileSync(join(folder, name), "latin1")]));
}

export const textOf = ({ content }) =>
  typeof content === "string" ? content : content.map((part) => part.text ?? "").join("");
