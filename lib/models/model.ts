/** A loaded model: conversations in, text and numbers out. */
import type { ImageSource } from "../documents/image.ts";
import { checkKernels, chooseDevice, defaultDtype, defaultModel } from "../engine/device.ts";
import { call } from "../engine/engine.ts";
import type { Workload } from "../engine/footprint.ts";
import type { Dtype, ModelHandle, Module, Policy, Prompt } from "../engine/native.ts";
import { InputError } from "../errors.ts";
import { digest } from "../journal.ts";
import { limits } from "../limits.ts";
import { sum } from "../numbers.ts";
import type { Reporting } from "../progress.ts";
import { parse } from "../validate.ts";
import { Adapter } from "./adapter.ts";
import { type Content, conversationSchema, imagesOf, type Message, partsOf } from "./chat.ts";
import { type Checkpoint, openCheckpoint } from "./checkpoint.ts";
import { fingerprintOf } from "./fingerprint.ts";
import { readAdapter } from "./peft.ts";
import { type Picture, Pictures } from "./pictures.ts";
import type { Processor, TurnOptions } from "./processor.ts";
import { type Completion, plainSoftmax, type SampleOptions, sample } from "./sample.ts";
import { type ModelSettings, modelSettings } from "./settings.ts";

/** A list of messages, or the content of one user message. */
export type Conversation = Message<ImageSource>[] | Content<ImageSource>;

/** A prompt whose pictures are not loaded yet. */
export interface Prepared {
  tokens: number[];
  pictures: Picture[];
}

export interface CallOptions {
  /** The model's own by default; null for none. */
  adapter?: Adapter | null;
  signal?: AbortSignal;
}

export async function loadModel({ signal, onProgress, ...options }: ModelSettings & Reporting = {}): Promise<Model> {
  const settings = parse(modelSettings, options, "loadModel");
  const device = chooseDevice(settings.device);
  const dtype = settings.dtype ?? defaultDtype;
  const { id, revision, stored } = await chooseBase(settings, device, signal);
  onProgress?.({ note: `Model ${id}, on ${device} in ${dtype}` });

  await checkKernels(device);
  const checkpoint = await openCheckpoint(id, {
    revision,
    signal,
    onProgress: ({ file, done, total }) => onProgress?.({ task: `downloading ${file}`, done, total }),
  });
  const [{ handle, modules }, processor] = await Promise.all([
    call("loadModel", { spec: checkpoint.spec, tensors: checkpoint.tensors, device, dtype }, signal),
    checkpoint.loadProcessor(),
  ]);
  const model = new Model(checkpoint, processor, handle, modules, {
    device,
    dtype,
    maxPixels: settings.maxPixels,
    seed: settings.seed,
  });
  try {
    if (stored) model.adapter = await Adapter.from(model, stored);
    return model;
  } catch (error) {
    await model[Symbol.asyncDispose]();
    throw error;
  }
}

/** The model that is named, or else the adapter's base at its own commit, or else the device's default. */
export async function chooseBase(settings: ModelSettings, device: string, signal?: AbortSignal) {
  const stored = settings.adapter === undefined ? undefined : await readAdapter(settings.adapter, { signal });
  const id = settings.model ?? stored?.base.id ?? defaultModel(device);
  return { id, revision: settings.revision ?? (id === stored?.base.id ? stored.base.revision : undefined), stored };
}

/** What the views of one loaded model have in common. */
interface Shared {
  pictures: Pictures;
  disposed?: Promise<void>;
}

export class Model {
  /** Used by every call that names none. Assign another to switch, with no reload. */
  adapter: Adapter | undefined;
  readonly #shared: Shared;

  constructor(
    readonly checkpoint: Checkpoint,
    readonly processor: Processor,
    readonly handle: ModelHandle,
    readonly modules: readonly Module[],
    readonly settings: { device: string; dtype: Dtype; maxPixels?: number; seed: number },
    shared?: Shared,
  ) {
    this.#shared = shared ?? { pictures: new Pictures(handle, checkpoint.spec, processor) };
  }

  get id(): string {
    return this.checkpoint.id;
  }

  /** Pass the result to a call, or assign it to `adapter`. */
  async loadAdapter(location: string): Promise<Adapter> {
    return Adapter.from(this, await readAdapter(location));
  }

  /** The same weights and cached pictures under another adapter, or none. Disposing of either disposes of both. */
  using(adapter: Adapter | undefined): Model {
    const { checkpoint, processor, handle, modules, settings } = this;
    return Object.assign(new Model(checkpoint, processor, handle, modules, { ...settings }, this.#shared), { adapter });
  }

  async generate(conversation: Conversation, options: Omit<SampleOptions, "samples"> = {}): Promise<Completion> {
    const [[completion]] = (await this.generateAll([conversation], options)) as [[Completion]];
    return completion;
  }

  /** By conversation, then by sample. What conversations have in common, such as a page, is computed once. */
  async generateAll(conversations: Conversation[], options: SampleOptions = {}): Promise<Completion[][]> {
    const prompts = await this.load(
      await Promise.all(conversations.map((each) => this.prepare(each, options))),
      options,
    );
    return sample(
      this,
      prompts.map((prompt, index) => ({ prompt, key: [index] })),
      options,
    );
  }

  /** The log-probability of each token of each of the assistant's turns. */
  async logprobs(messages: Message<ImageSource>[], options: CallOptions = {}): Promise<number[][]> {
    const turns = await this.prepareTurns(messages, options);
    const groups = (await this.load(turns, options)).map((prompt) => ({
      prompt,
      rollouts: [{ tokens: prompt.completion }],
    }));
    const batching = { tokens: 8192, checkpointing: false, dropout: 0, dropoutKey: [] };
    return (
      await call("score", { ...this.policy(options), groups, distribution: plainSoftmax, batching }, options.signal)
    ).logprobs;
  }

  /** A unit vector for each input, as Qwen3-VL-Embedding defines it. */
  async embed(
    inputs: Content<ImageSource>[],
    options: CallOptions & { instruction?: string } = {},
  ): Promise<Float32Array[]> {
    const prepared = inputs.map(async (input) => {
      const [{ content }] = (await this.#describe([{ role: "user", content: input }], options)) as [Message<Picture>];
      return this.#fitting(
        this.processor.embeddingPrompt(content, options.instruction),
        imagesOf([{ role: "user", content }]),
      );
    });
    const prompts = await this.load(await Promise.all(prepared), options);
    const values = await call("embed", { ...this.policy(options), prompts }, options.signal);
    const { width } = this.checkpoint.spec.decoder;
    return inputs.map((_, index) => values.slice(index * width, (index + 1) * width));
  }

  /** The prompt for the assistant's next turn. */
  async prepare(conversation: Conversation, options: CallOptions = {}): Promise<Prepared> {
    const messages = await this.#describe(messagesOf(conversation), options);
    return this.#fitting(this.processor.prompt(messages), imagesOf(messages));
  }

  /** Each of the assistant's turns, with the prompt that inference would build for it. */
  async prepareTurns(
    conversation: Message<ImageSource>[],
    options: CallOptions & TurnOptions = {},
  ): Promise<(Prepared & { completion: number[] })[]> {
    const messages = await this.#describe(conversation, options);
    return this.processor.turns(messages, options).map(({ prompt, completion, images }) => ({
      ...this.#fitting(prompt, imagesOf(messages).slice(0, images), completion.length),
      completion,
    }));
  }

  /** Adds the engine's handles for the prompts' pictures. */
  async load<P extends Prepared>(prompts: P[], options: CallOptions = {}): Promise<(P & Prompt)[]> {
    const pictures = prompts.flatMap((prompt) => prompt.pictures);
    const handles = await this.#shared.pictures.load(pictures, this.#adapterOf(options)?.adaptsTower ?? false);
    let end = 0;
    return prompts.map((prompt) => {
      end += prompt.pictures.length;
      return { ...prompt, images: handles.slice(end - prompt.pictures.length, end) };
    });
  }

  /** For a planner: work of this model, on its device. */
  workload(work: Omit<Workload, "spec" | "dtype" | "onGpu">): Workload {
    return { ...work, spec: this.checkpoint.spec, dtype: this.settings.dtype, onGpu: this.settings.device !== "cpu" };
  }

  policy(options: CallOptions): Policy {
    return { model: this.handle, adapter: this.#adapterOf(options)?.handle };
  }

  /** Changes with the weights and with any setting that could change a reply. It reads the whole adapter. */
  async digest(...more: unknown[]): Promise<string> {
    const { dtype, seed, maxPixels = this.adapter?.maxPixels } = this.settings;
    const weights = (await this.adapter?.read("weights")) ?? new Float32Array();
    const settings = [await fingerprintOf(this.checkpoint.tensors), this.adapter?.layers, dtype, seed, maxPixels];
    return digest(JSON.stringify([...settings, ...more]), new Uint8Array(weights.buffer));
  }

  /** Empties the cache of pictures' features, but for the latest `kept`. */
  forgetPictures(kept = 0): void {
    this.#shared.pictures.trim(kept);
  }

  /** Waits for work in flight, then frees the weights. */
  [Symbol.asyncDispose](): Promise<void> {
    this.forgetPictures();
    this.#shared.disposed ??= call("disposeModel", { model: this.handle });
    return this.#shared.disposed;
  }

  #adapterOf({ adapter = this.adapter }: CallOptions): Adapter | undefined {
    return adapter ?? undefined;
  }

  #describe(messages: Message<ImageSource>[], options: CallOptions): Promise<Message<Picture>[]> {
    parse(conversationSchema, { messages }, "The conversation");
    const parts = messages.flatMap(({ content }) => partsOf(content));
    const characters = sum(parts.map((part) => (part.type === "text" ? part.text.length : 0)));
    if (characters > limits.charactersPerToken * this.processor.maxPositions)
      throw new InputError(
        `${characters} characters of text do not fit the ${this.processor.maxPositions} positions of ${this.id}.`,
      );
    const maxPixels = this.settings.maxPixels ?? this.#adapterOf(options)?.maxPixels;
    const describeParts = (content: Content<ImageSource>) =>
      partsOf(content).map(async (part) =>
        part.type === "text" ? part : { ...part, image: await this.#shared.pictures.describe(part.image, maxPixels) },
      );
    return Promise.all(
      messages.map(async ({ role, content }) => ({ role, content: await Promise.all(describeParts(content)) })),
    );
  }

  #fitting(tokens: number[], pictures: Picture[], replyLength = 1): Prepared {
    const { maxPositions } = this.processor;
    if (tokens.length + replyLength <= maxPositions) return { tokens, pictures };
    throw new InputError(
      `${tokens.length} prompt tokens and ${replyLength} for the reply do not fit the ${maxPositions} positions of ${this.id}. ` +
        "Nothing is ever cut off: shorten the text, or lower maxPixels.",
    );
  }
}

function messagesOf(conversation: Conversation): Message<ImageSource>[] {
  const isMessages = (value: Conversation): value is Message<ImageSource>[] =>
    Array.isArray(value) && value.some((item) => Object.hasOwn(item, "role"));
  return isMessages(conversation) ? conversation : [{ role: "user", content: conversation }];
}
