/** A task's examples as tokens. All are checked before the first step, and each is prepared again when a step needs it. */
import { createHash, type Hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { readImage } from "../documents/image.ts";
import { InputError } from "../errors.ts";
import type { Adapter } from "../models/adapter.ts";
import type { Model, Prepared } from "../models/model.ts";
import type { Assistant } from "../models/sample.ts";
import { sum } from "../numbers.ts";
import type { Reporting } from "../progress.ts";
import type { Task, TrainingExample } from "./task.ts";

/** The tokens at the places in `given` carry no loss. */
export type Turn = Prepared & { completion: number[]; given: number[] };

export interface Item {
  /** The example's place in the task. */
  index: number;
  source: string;
  example: TrainingExample;
  turns: Turn[];
  rejected: Turn[];
  /** What GRPO continues, and the label's tokens if there is one. */
  question: Prepared & { completion?: number[] };
}

/** What planning needs of an item. It is small enough to keep for every one. */
export interface Entry extends Pick<Item, "index" | "source">, Pick<TrainingExample, "only"> {
  /** Examples with the same group, or else the same first picture, share a page. */
  page: string;
  has: Record<"turns" | "rejected" | "label", boolean>;
  /** `opening` is the prompt of the first turn that is learnt, and `longest` the conversation with its last. */
  tokens: Record<"question" | "label" | "opening" | "longest", number>;
  digest: string;
}

const cacheBytes = 256 << 20;

export class Items {
  readonly #cache = new LRUCache<number, Item>({ maxSize: cacheBytes, sizeCalculation: bytesOf });

  constructor(
    private readonly adapter: Adapter,
    private readonly task: Task,
    private readonly maskAssisted = false,
  ) {}

  /** The digest changes with anything that the model would see, and not with where the files lie. */
  async survey({ signal, onProgress }: Reporting): Promise<{ entries: Entry[]; pictures: number; digest: string }> {
    const total = this.task.examples.length;
    if (total === 0) throw new InputError("There are no examples to train on.");
    const [entries, decoded, hash] = [[] as Entry[], new Set<string>(), createHash("sha256")];
    while (entries.length < total) {
      signal?.throwIfAborted();
      const item = await this.#prepare(entries.length);
      // Only decoding shows that a file is whole.
      for (const { source, digest } of promptsOf(item).flatMap(({ pictures }) => pictures)) {
        if (decoded.has(digest)) continue;
        await readImage(source).catch((error) => Promise.reject(InputError.at(item.source, error)));
        decoded.add(digest);
      }
      addTo(hash, item);
      entries.push(entryOf(item));
      onProgress?.({ task: "checking examples", done: entries.length, total });
    }
    return { entries, pictures: decoded.size, digest: hash.digest("hex") };
  }

  load(entries: Entry[]): Promise<Item[]> {
    return Promise.all(
      entries.map(async ({ index, source, digest }) => {
        const item = this.#cache.get(index) ?? (await this.#prepare(index));
        if (digestOf(item) !== digest) throw new InputError(`${source} changed while in use.`);
        return item;
      }),
    );
  }

  async #prepare(index: number): Promise<Item> {
    const { adapter, task, maskAssisted } = this;
    const example = task.examples.at(index);
    const source = example?.source ?? `Example ${index + 1}`;
    try {
      if (!Array.isArray(example?.messages)) throw new InputError("messages: expected a list");
      const { messages, chosen, rejected } = example;
      const turnsOf = async (rest?: TrainingExample["messages"]): Promise<Turn[]> => {
        const { model } = adapter;
        const options = { adapter, from: rest ? messages.length : 0, whole: task.wholeTurns };
        const replies = (rest ?? messages).filter(({ role }) => role === "assistant");
        return (await model.prepareTurns([...messages, ...(rest ?? [])], options)).map((turn, place) => ({
          ...turn,
          given: [
            ...openingPlaces(model, replies[place]?.given, turn.completion),
            ...(maskAssisted && task.assistant ? assistedPlaces(model, task.assistant, turn.completion) : []),
          ],
        }));
      };
      const learnt = (turns: Turn[]) => turns.filter(({ given, completion }) => given.length < completion.length);
      const turns = await turnsOf(chosen);
      const isLabelled = (chosen ? chosen[0] : messages.at(-1))?.role === "assistant";
      const labelled = isLabelled ? turns.at(chosen ? 0 : -1) : undefined;
      const question = labelled ?? (await adapter.model.prepare(messages, { adapter }));
      const worse = rejected ? await turnsOf(rejected) : [];
      const item = { index, source, example, question, turns: learnt(turns), rejected: learnt(worse) };
      this.#cache.set(index, item);
      return item;
    } catch (error) {
      throw InputError.at(source, error);
    }
  }
}

export function promptsOf({ turns, question, rejected }: Item): Item["question"][] {
  return [...turns, question, ...rejected];
}

function bytesOf(item: Item): number {
  const pictures = new Set(promptsOf(item).flatMap((prompt) => prompt.pictures.map(({ source }) => source)));
  return 8 * sum(promptsOf(item).map(lengthOf)) + sum([...pictures].map(({ length }) => length));
}

function lengthOf({ tokens, completion = [] }: Item["question"]): number {
  return tokens.length + completion.length;
}

function addTo(hash: Hash, item: Item): Hash {
  const { only } = item.example;
  if (only) hash.update(JSON.stringify([only.stage, only.epoch]));
  for (const { tokens, completion, pictures } of promptsOf(item))
    hash.update(JSON.stringify([tokens, completion, pictures.map(({ digest }) => digest)]));
  return hash;
}

function digestOf(item: Item): string {
  return addTo(createHash("sha256"), item).digest("base64");
}

function entryOf(item: Item): Entry {
  const { index, source, example, turns, rejected, question } = item;
  return {
    index,
    source,
    only: example.only,
    page: example.group ?? question.pictures[0]?.digest ?? source,
    has: { turns: turns.length > 0, rejected: rejected.length > 0, label: question.completion !== undefined },
    tokens: {
      question: question.tokens.length,
      label: question.completion?.length ?? 0,
      opening: (turns[0] ?? question).tokens.length,
      longest: Math.max(...promptsOf(item).map(lengthOf)),
    },
    digest: digestOf(item),
  };
}

/** The tokens of a reply's `given` start. If that is the whole reply, its stop token is given too. */
function openingPlaces({ processor }: Model, given: string | undefined, tokens: number[]): number[] {
  if (!given) return [];
  const opening = processor.reply(given);
  const parting = opening.findIndex((token, place) => token !== tokens[place]);
  return [...tokens.keys()].slice(0, parting < 0 ? undefined : parting);
}

/** Where `assistant` would have written the label's tokens, had the model written the others. */
function assistedPlaces({ processor }: Model, assistant: Assistant, tokens: number[]): number[] {
  const pause = processor.encode(assistant.after).at(-1);
  const places: number[] = [];
  for (let place = 0; place < tokens.length; place++) {
    if (tokens[place] !== pause) continue;
    for (const token of processor.encode(assistant.append(processor.decode(tokens.slice(0, place + 1))))) {
      if (tokens[place + 1] !== token) break;
      places.push(++place);
    }
  }
  return places;
}
