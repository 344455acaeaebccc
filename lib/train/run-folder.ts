/** A run's folder: its settings, its metrics, and the one file that it resumes from. */
import { existsSync } from "node:fs";
import { appendFile, mkdir, readdir, readFile, stat, truncate } from "node:fs/promises";
import { join, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { InputError } from "../errors.ts";
import { toJsonLines } from "../json-lines.ts";
import { type Lock, lockFolder, lockName } from "../lock.ts";
import { encodeTensors, readFloats } from "../models/safetensors.ts";
import { parseJson } from "../validate.ts";
import { isPartial, removePartials, writeWhole } from "../write-whole.ts";
import { Board } from "./tensorboard.ts";

const version = z.literal(1, "was written by a newer dochop");
export const Config = z.object({ version, settings: z.record(z.string(), z.unknown()) });
export const Check = z.object({ stage: z.string(), step: z.int(), accuracy: z.number() });
const Position = z.object({
  /** The phase in hand, and the steps that it has finished. */
  phase: z.int(),
  step: z.int(),
  /** Held-out accuracy before training, and after each finished phase. */
  accuracies: z.array(z.number()),
  /** Those, and the ones between them, each with its step. */
  checks: z.array(Check).default([]),
});
const State = Position.extend({ version, metricsBytes: z.int() });

export type Check = z.infer<typeof Check>;
export type Position = z.infer<typeof Position>;
export type Tensors = Record<string, Float32Array>;

export const [CONFIG, METRICS, CHECKS] = ["config.json", "metrics.jsonl", "accuracy.jsonl"];
const [CHECKPOINT, EVALUATION] = ["checkpoint.safetensors", "evaluation.json"];

export function adapterIn(run: string): string {
  return join(run, "adapter");
}

export function bestIn(run: string): string {
  return join(run, "best");
}

/** Of equals, the earliest. */
export function bestOf(checks: Check[]): Check | undefined {
  return checks.toSorted((a, b) => b.accuracy - a.accuracy)[0];
}

export function writeEvaluation(file: string, evaluation: object): Promise<void> {
  return writeWhole(file, `${JSON.stringify({ version: 1, ...evaluation })}\n`);
}

/** In words, or empty. Only `stored`'s keys count, so that a setting which a later release adds does not lock old runs out. */
export function changesOf(
  stored: Record<string, unknown>,
  settings: Record<string, unknown>,
  mayChange: string[],
): string {
  const show = (value: unknown) => JSON.stringify(value) ?? "unset";
  return Object.keys(stored)
    .filter((key) => !mayChange.includes(key) && !isDeepStrictEqual(stored[key], settings[key]))
    .map((key) => `${key} was ${show(stored[key])} and is now ${show(settings[key])}`)
    .join("; ");
}

export class RunFolder {
  readonly #board: Board;

  private constructor(
    readonly path: string,
    readonly lock: Lock,
  ) {
    this.#board = new Board(join(path, "tensorboard"));
  }

  /** Takes the folder for this process. */
  static async open(folder: string, stop?: AbortSignal): Promise<RunFolder> {
    const path = resolve(folder);
    await mkdir(path, { recursive: true });
    const names = await readdir(path);
    const isRun =
      names.includes(CONFIG) && /^\{\s*"version": \d+,\s*"settings"/.test(await readFile(join(path, CONFIG), "utf8"));
    if (!isRun && names.some((name) => name !== lockName && !(name.startsWith(CONFIG) && isPartial(name)))) {
      throw new InputError(`${path} holds other files: choose a new or empty folder for the run.`);
    }
    const lock = await lockFolder(path, stop);
    await removePartials(path);
    return new RunFolder(path, lock);
  }

  get adapter(): string {
    return adapterIn(this.path);
  }

  hasAdapter(): boolean {
    return existsSync(this.adapter);
  }

  /** The settings of the run that this folder can resume, if it has a checkpoint. */
  async storedSettings(): Promise<Record<string, unknown> | undefined> {
    const file = join(this.path, CONFIG);
    if (!existsSync(file)) return undefined;
    const { settings } = parseJson(Config, await readFile(file, "utf8"), file);
    return existsSync(join(this.path, CHECKPOINT)) ? settings : undefined;
  }

  /** Starts a run, or returns the checkpoint of the same run. Any other run's folder is refused. */
  async begin(
    settings: Record<string, unknown>,
    mayChange: string[],
  ): Promise<(Position & { tensors: Tensors }) | undefined> {
    const stored = await this.storedSettings();
    if (!stored) {
      await writeWhole(join(this.path, CONFIG), `${JSON.stringify({ version: 1, settings }, null, 2)}\n`);
      await writeWhole(join(this.path, METRICS), "");
      return undefined;
    }
    const changes = changesOf(stored, settings, mayChange);
    if (changes)
      throw new InputError(
        `${this.path} holds another run: ${changes}. Choose another folder, or repeat its settings.`,
      );

    const file = join(this.path, CHECKPOINT);
    const { tensors, metadata } = await readFloats(file);
    const { metricsBytes, version: _, ...position } = parseJson(State, metadata.state ?? "", file);
    // Steps after the checkpoint will be taken again.
    if ((await this.#metricsBytes()) > metricsBytes) await truncate(join(this.path, METRICS), metricsBytes);
    return { ...position, tensors: Object.fromEntries(tensors.map(({ name, data }) => [name, data])) };
  }

  async log(line: { stage: string; step: number; [name: string]: unknown }): Promise<void> {
    const { stage, step, ...metrics } = line;
    await appendFile(join(this.path, METRICS), toJsonLines([line]));
    await this.#board.add(stage, step, metrics);
  }

  /** `checks` are all so far, and `latest` is what the task said of the last. */
  async logChecks(checks: Check[], latest: number | object): Promise<void> {
    await writeWhole(join(this.path, CHECKS), toJsonLines(checks));
    if (typeof latest === "object") await writeEvaluation(join(this.path, EVALUATION), latest);
    for (const { stage, step, accuracy } of checks.slice(-1)) await this.#board.add(stage, step, { accuracy });
  }

  /** One file, renamed into place: the folder always holds a whole checkpoint. */
  async save(position: Position, tensors: Tensors): Promise<void> {
    const state = JSON.stringify({ version: 1, ...position, metricsBytes: await this.#metricsBytes() });
    const flat = Object.entries(tensors).map(([name, data]) => ({ name, shape: [data.length], data }));
    await writeWhole(join(this.path, CHECKPOINT), encodeTensors(flat, { state }));
  }

  [Symbol.asyncDispose](): PromiseLike<void> {
    return this.lock[Symbol.asyncDispose]();
  }

  async #metricsBytes(): Promise<number> {
    await appendFile(join(this.path, METRICS), "");
    return (await stat(join(this.path, METRICS))).size;
  }
}
