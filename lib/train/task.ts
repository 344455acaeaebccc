/** What training needs to know of a task. */
import type { ImageSource } from "../documents/image.ts";
import type { Message } from "../models/chat.ts";
import type { Model } from "../models/model.ts";
import type { Assistant } from "../models/sample.ts";
import type { Reporting } from "../progress.ts";
import type { Stage } from "./settings.ts";

export interface TrainingExample {
  /**
   * SFT learns every assistant message. GRPO samples what follows the last user message; an assistant message there is
   * the label for its cold start.
   */
  messages: Message<ImageSource>[];
  /** How `messages` should go on. If it is given, only its assistant messages are learnt. */
  chosen?: Message<ImageSource>[];
  /** For DPO: a worse way to go on. */
  rejected?: Message<ImageSource>[];
  /** Names the example in errors, such as `file:line`. */
  source?: string;
  /** Examples of one group go into the same step, where what they share is computed once. By default, those of one first picture do. */
  group?: string;
  /** Keeps the example to one stage, or to one of its epochs, counted from 0. */
  only?: { stage: Stage; epoch?: number };
}

/** A number, or `reward` with parts to log beside it. */
export type Reward = number | ({ reward: number } & Record<string, number>);

export function checkReward(value: unknown): number {
  if (typeof value === "number" && Number.isFinite(value)) return value;
  throw new Error(`it gave ${typeof value === "string" ? JSON.stringify(value) : value}, not a finite number`);
}

export interface Task<Example extends TrainingExample = TrainingExample> {
  /** An array, or anything that fetches examples by their place. Only a bounded number is held at a time. */
  examples: { readonly length: number; at(index: number): Example | undefined };
  /** Needed for GRPO. */
  reward?(completion: string, example: Example): Reward | Promise<Reward>;
  /** Writes parts of GRPO's samples, which then carry no loss. */
  assistant?: Assistant;
  /** Accuracy on held-out data. It is measured before training, after each phase, and every `evalSteps`. An object is kept in the run's folder. */
  evaluate?(model: Model, reporting: Reporting): Promise<number | { accuracy: number }>;
  /** Also learns what the template writes after a turn's stop token, as TRL does. A model never has to write that. */
  wholeTurns?: boolean;
}
