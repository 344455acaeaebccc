/** Turns conversations into a checkpoint's token ids, and says how its images are to be resized. */
import { z } from "zod";
import type { ImagePlan, Size } from "../engine/spec.ts";
import { InputError, ModelError } from "../errors.ts";
import {
  type ChatTemplate,
  type Content,
  imagesOf,
  type Message,
  type Part,
  partsOf,
  readChatTemplate,
} from "./chat.ts";
import { tokenIds } from "./families/config.ts";
import type { Architecture, Vision } from "./families/family.ts";
import { type ModelFiles, readOptionalJson, requireFile } from "./files.ts";
import type { Tokenizer } from "./tokenizer.ts";

export type { Content, Message, Part };

/** One of the assistant's turns, as a training example. */
export interface Turn {
  /** What inference would be given at this point. */
  prompt: number[];
  /** What the model should write, through its stop token. */
  completion: number[];
  /** How many of the conversation's images the prompt holds. */
  images: number;
}

interface ProcessorFiles {
  template: ChatTemplate;
  generationStops: number[];
}

interface ProcessorParts extends ProcessorFiles {
  id: string;
  architecture: Architecture;
  tokenizer: Tokenizer;
  /** The checkpoint has no output head: it can embed, but not write. */
  headless: boolean;
}

const GenerationConfig = z.object({ eos_token_id: tokenIds });
const DEFAULT_INSTRUCTION = "Represent the user's input.";

/** Fetches all that a processor needs, and reads all but the large tokenizer. */
export async function readProcessorFiles(files: ModelFiles, architecture: Architecture): Promise<ProcessorFiles> {
  const template = await readChatTemplate(files, architecture.chatTemplate);
  const generation = await readOptionalJson(files, "generation_config.json", GenerationConfig);
  await requireFile(files, "tokenizer.json");
  return { template, generationStops: generation?.eos_token_id ?? [] };
}

export interface TurnOptions {
  /** The place of the first message that counts. */
  from?: number;
  /** Keeps what the template writes after the stop token. */
  whole?: boolean;
}

export class Processor {
  readonly stopTokens: number[];
  /** Never to be sampled: image and video placeholders, and ids with no token. */
  readonly bannedTokens: number[] = [];
  readonly maxPositions: number;
  readonly #parts: ProcessorParts;

  constructor(parts: ProcessorParts) {
    const { architecture, tokenizer, template, generationStops } = parts;
    const { spec, vision } = architecture;
    const idsOf = (...tokens: (string | undefined)[]) =>
      tokens.flatMap((token) => (token === undefined ? [] : (tokenizer.idOf(token) ?? [])));

    if (vision && tokenizer.idOf(vision.placeholder) !== spec.tower?.imageToken) {
      throw new ModelError(`${parts.id}: the config and the tokenizer disagree on the id of ${vision.placeholder}.`);
    }
    const placeholders = idsOf(vision?.placeholder, vision?.videoPlaceholder);
    for (let id = 0; id < spec.decoder.vocabulary; id++) {
      if (placeholders.includes(id) || !tokenizer.has(id)) this.bannedTokens.push(id);
    }
    const stops = new Set([...architecture.stopTokens, ...generationStops, ...idsOf(template.eosToken)]);
    this.stopTokens = [...stops].sort((a, b) => a - b);
    this.maxPositions = architecture.maxPositions;
    this.#parts = parts;
  }

  /** Plain text, in which a special token's spelling is ordinary characters. */
  encode(text: string): number[] {
    const { tokenizer } = this.#parts;
    return tokenizer.encode(tokenizer.escape(text));
  }

  /** Leaves out special tokens. */
  decode(ids: ArrayLike<number>): string {
    return this.#parts.tokenizer.decode(ids);
  }

  /**
   * `maxPixels` bounds the resized page's area, not counting a thumbnail. It lowers the checkpoint's own size and never
   * raises it. A page is never smaller than one tile, or one token where there are no tiles.
   */
  planImage(size: Size, maxPixels = Number.POSITIVE_INFINITY): ImagePlan {
    if (![size.width, size.height].every((side) => Number.isInteger(side) && side > 0)) {
      throw new InputError(`An image cannot be ${size.width} × ${size.height} pixels.`);
    }
    if (!(maxPixels > 0)) throw new InputError(`maxPixels must be positive, not ${maxPixels}.`);
    return this.#vision().plan(size, maxPixels);
  }

  /** The conversation so far, up to where the assistant starts to write. */
  prompt(messages: Message<ImagePlan>[]): number[] {
    const { id, headless, tokenizer } = this.#parts;
    if (headless) throw new ModelError(`${id} has no lm_head.weight: it can embed, but cannot write or be trained.`);
    return tokenizer.encode(this.#render(messages, true));
  }

  /** Each turn is rendered by itself, since a template may rewrite earlier turns as the conversation grows. */
  turns(messages: Message<ImagePlan>[], { from = 0, whole = false }: TurnOptions = {}): Turn[] {
    return messages.flatMap((message, index) => {
      if (message.role !== "assistant" || index < from) return [];
      const before = messages.slice(0, index);
      return {
        prompt: this.prompt(before),
        completion: this.#completion(before, message, whole),
        images: imagesOf(before).length,
      };
    });
  }

  /** The tokens that the model would write for this reply, through its stop token. */
  reply(text: string): number[] {
    return this.#completion([{ role: "user", content: "?" }], { role: "assistant", content: text }, false);
  }

  /** Qwen3-VL-Embedding's input. The state at its last token is the embedding. */
  embeddingPrompt(content: Content<ImagePlan>, instruction = ""): number[] {
    const task = instruction.trim() || DEFAULT_INSTRUCTION;
    const messages: Message<ImagePlan>[] = [
      { role: "system", content: /\p{P}$/u.test(task) ? task : `${task}.` },
      { role: "user", content: content.length > 0 ? content : "NULL" },
    ];
    return this.#parts.tokenizer.encode(this.#render(messages, true), { postProcess: true });
  }

  #completion(before: Message<ImagePlan>[], reply: Message<ImagePlan>, pastStop: boolean): number[] {
    const { id, tokenizer } = this.#parts;
    const prompt = this.#render(before, true);
    const whole = this.#render([...before, reply], false);
    if (!whole.startsWith(prompt)) {
      const where = `Message ${before.length + 1}`;
      throw new InputError(`${where} cannot follow its prompt in the template of ${id}. Does it hold a think block?`);
    }
    // Encoded apart from the prompt, because the model cannot merge its first token into the prompt's last.
    const ids = tokenizer.encode(whole.slice(prompt.length));
    const stop = ids.findIndex((token) => this.stopTokens.includes(token));
    if (stop < 0) throw new ModelError(`The chat template of ${id} does not end a turn with a stop token.`);
    return pastStop ? ids : ids.slice(0, stop + 1);
  }

  /** Placeholders are expanded as text, since the newlines among them may merge with their neighbours. */
  #render(messages: Message<ImagePlan>[], open: boolean): string {
    if (messages.length === 0) throw new InputError("A conversation must start with a system or user message.");
    if (imagesOf(messages.filter(({ role }) => role !== "user")).length > 0) {
      throw new InputError("Only the user's messages can hold images.");
    }
    const escaped = messages.map(({ role, content }) => ({ role, content: this.#escape(content) }));
    const text = this.#parts.template.render(escaped, open);
    const images = imagesOf(messages);
    if (images.length === 0) return text;

    const vision = this.#vision();
    const [start, ...pieces] = text.split(vision.placeholder);
    if (pieces.length !== images.length) {
      throw new ModelError(
        `The chat template of ${this.#parts.id} does not write ${vision.placeholder} for each image.`,
      );
    }
    return start + images.map((plan, index) => vision.expand(plan) + pieces[index]).join("");
  }

  /** Vision templates take a list of parts, and text-only ones a string. */
  #escape(content: Content<ImagePlan>): Content<ImagePlan> {
    const { architecture, tokenizer } = this.#parts;
    const parts = joinTexts(partsOf(content)).map((part) =>
      part.type === "text" ? { ...part, text: tokenizer.escape(part.text) } : part,
    );
    return architecture.vision ? parts : parts.map((part) => (part.type === "text" ? part.text : "")).join("");
  }

  #vision(): Vision {
    const { id, architecture } = this.#parts;
    if (!architecture.vision) throw new InputError(`${id} is a text-only model, and cannot read an image.`);
    return architecture.vision;
  }
}

/** Joins neighbouring texts, since a special token's spelling could straddle them. Never returns an empty list. */
function joinTexts<Image>(parts: Part<Image>[]): Part<Image>[] {
  const joined: Part<Image>[] = [];
  for (const part of parts) {
    const last = joined.at(-1);
    if (part.type === "text" && last?.type === "text") last.text += part.text;
    else joined.push({ ...part });
  }
  return joined.length > 0 ? joined : partsOf("");
}
