/** A tiny model with room for an agent, and what reads a run's files. */
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { synth } from "../../lib/index.ts";
import { fixture, temporaryFolder } from "../models/helpers.ts";

export function roomy(name) {
  const folder = temporaryFolder();
  cpSync(fixture(name), folder, { recursive: true });
  const config = readFileSync(join(folder, "config.json"), "utf8");
  writeFileSync(join(folder, "config.json"), config.replace(/(?<="max_position_embeddings": )2048/, "16384"));
  return folder;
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
