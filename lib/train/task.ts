/** What training needs to know of a task, and the checks that its examples pass before the first step. */
import { createHash } from "node:crypto";
import { type ImageSource, readImage } from "../documents/image.ts";
import { InputError } from "../errors.ts";
import type { Adapter } from "../models/adapter.ts";
import type { Message } from "../models/chat.ts";
import type { Model, Prepared } from "../models/model.ts";
import type { Assistant } from "../models/sample.ts";
import type { Reporting } from "../progress.ts";
import type { Stage } from "./settings.ts";

export interface TrainingExample {
  /**
   * SFT learns every assistant message. GRPO samples what follows the last user message; an assistant message there is
   * the label for its cold start.
   */
  messages: Message<ImageSource>[];
  /** Names the example in errors, such as `file:line`. */
  source?: string;
  /** Keeps the example to one stage, or to one of its epochs, counted from 0. */
  only?: { stage: Stage; epoch?: number };
}

/** A number, or `reward` with parts to log beside it. */
export type Reward = number | ({ reward: number } & Record<string, number>);

export interface Task<Example extends TrainingExample = TrainingExample> {
  examples: readonly Example[];
  /** Needed for GRPO. */
  reward?(completion: string, example: Example): Reward | Promise<Reward>;
  /** Writes parts of GRPO's samples, which then carry no loss. */
  assistant?: Assistant;
  /** Accuracy on held-out data. It is measured before training, and after each phase. */
  evaluate?(model: Model, reporting: Reporting): Promise<number>;
}

export interface Item extends Pick<TrainingExample, "only"> {
  /** The example's place in the task. */
  index: number;
  source: string;
  /** Examples with the same first picture share a page. */
  page: string;
  /** The tokens at the places in `given` carry no loss. */
  turns: (Prepared & { completion: number[]; given: number[] })[];
  /** What GRPO continues, and the label's tokens if there is one. */
  question: Prepared & { completion?: number[] };
}

export async function prepareItems(
  adapter: Adapter,
  { examples, assistant }: Task,
  maskAssisted: boolean,
  { signal, onProgress }: Reporting,
): Promise<Item[]> {
  if (examples.length === 0) throw new InputError("There are no examples to train on.");
  const { model } = adapter;
  const decoded = new Set<string>();
  const items: Item[] = [];
  for (const [index, { messages, only, source = `Example ${index + 1}` }] of examples.entries()) {
    signal?.throwIfAborted();
    try {
      const turns = (await model.prepareTurns(messages, { adapter })).map((turn) => ({
        ...turn,
        given: maskAssisted && assistant ? assistedPlaces(model, assistant, turn.completion) : [],
      }));
      const labelled = messages.at(-1)?.role === "assistant" ? turns.at(-1) : undefined;
      const question = labelled ?? (await model.prepare(messages, { adapter }));
      // Only decoding shows that a file is whole.
      for (const picture of question.pictures.filter(({ digest }) => !decoded.has(digest))) {
        await readImage(picture.source);
        decoded.add(picture.digest);
      }
      items.push({ index, source, only, page: question.pictures[0]?.digest ?? source, turns, question });
    } catch (error) {
      throw InputError.at(source, error);
    }
    onProgress?.({ task: "checking examples", done: items.length, total: examples.length });
  }
  return items;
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

/** Changes with anything that the model would see, and not with where the files lie. */
export function digestOfItems(items: Item[]): string {
  const hash = createHash("sha256");
  for (const { turns, question, only } of items) {
    if (only) hash.update(JSON.stringify([only.stage, only.epoch]));
    for (const { tokens, completion, pictures } of [...turns, question]) {
      hash.update(JSON.stringify([tokens, completion, pictures.map(({ digest }) => digest)]));
    }
  }
  return hash.digest("hex");
}
