/** What training needs to know of a task, and the checks that its examples pass before the first step. */
import { createHash } from "node:crypto";
import { type ImageSource, readImage } from "../documents/image.ts";
import { InputError } from "../errors.ts";
import type { Adapter } from "../models/adapter.ts";
import type { Message } from "../models/chat.ts";
import type { Model, Prepared } from "../models/model.ts";
import type { Assistant } from "../models/sample.ts";
import type { Reporting } from "../progress.ts";

export interface TrainingExample {
  /**
   * SFT learns every assistant message. GRPO samples what follows the last user message; an assistant message there is
   * the label for its cold start.
   */
  messages: Message<ImageSource>[];
  /** Names the example in errors, such as `file:line`. */
  source?: string;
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

export interface Item {
  /** The example's place in the task. */
  index: number;
  source: string;
  /** Examples with the same first picture share a page. */
  page: string;
  turns: (Prepared & { completion: number[] })[];
  /** What GRPO continues, and the label's tokens if there is one. */
  question: Prepared & { completion?: number[] };
}

export async function prepareItems(
  model: Model,
  adapter: Adapter,
  { examples }: Task,
  { signal, onProgress }: Reporting,
): Promise<Item[]> {
  if (examples.length === 0) throw new InputError("There are no examples to train on.");
  const decoded = new Set<string>();
  const items: Item[] = [];
  for (const [index, { messages, source = `Example ${index + 1}` }] of examples.entries()) {
    signal?.throwIfAborted();
    try {
      const turns = await model.prepareTurns(messages, { adapter });
      const labelled = messages.at(-1)?.role === "assistant" ? turns.at(-1) : undefined;
      const question = labelled ?? (await model.prepare(messages, { adapter }));
      // Only decoding shows that a file is whole.
      for (const picture of question.pictures.filter(({ digest }) => !decoded.has(digest))) {
        await readImage(picture.source);
        decoded.add(picture.digest);
      }
      items.push({ index, source, page: question.pictures[0]?.digest ?? source, turns, question });
    } catch (error) {
      throw InputError.at(source, error);
    }
    onProgress?.({ task: "checking examples", done: items.length, total: examples.length });
  }
  return items;
}

/** Changes with anything that the model would see, and not with where the files lie. */
export function digestOfItems(items: Item[]): string {
  const hash = createHash("sha256");
  for (const { turns, question } of items) {
    for (const { tokens, completion, pictures } of [...turns, question]) {
      hash.update(JSON.stringify([tokens, completion, pictures.map(({ digest }) => digest)]));
    }
  }
  return hash.digest("hex");
}
