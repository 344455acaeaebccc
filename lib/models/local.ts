/** Replies from the engine. Each turn of a conversation continues from the last one's computed prefix. */
import { readImageSize } from "../documents/image.ts";
import { digest } from "../journal.ts";
import type { Reporting } from "../progress.ts";
import { loadModel, type Model } from "./model.ts";
import type { Messages, Opening, ReplyForm, Responder, ResponderSettings } from "./responder.ts";
import { sample } from "./sample.ts";
import { modelSettings } from "./settings.ts";

/** Several pages have to fit in one conversation. An adapter's own size holds instead, if it has one. */
const defaultMaxPixels = 1024 * 1024;

export class LocalResponder implements Responder {
  readonly context: number;
  readonly seesPictures: boolean;
  readonly isUntrained: boolean;
  readonly usage = { calls: 0, promptTokens: 0, completionTokens: 0 };
  /** The tokens at a prompt's end that the template may write otherwise once the reply has been added. */
  readonly #tail: number;

  static async open(settings: ResponderSettings, reporting: Reporting): Promise<LocalResponder> {
    const { model } = settings;
    if (typeof model === "object") return new LocalResponder(model, settings, false);
    const loaded = await loadModel({ ...modelSettings.strip().parse(settings), ...reporting });
    loaded.settings.maxPixels ??= loaded.adapter?.maxPixels ?? defaultMaxPixels;
    return new LocalResponder(loaded, settings, true);
  }

  private constructor(
    private readonly model: Model,
    private readonly settings: ResponderSettings,
    private readonly ownsModel: boolean,
  ) {
    const { processor, checkpoint } = model;
    this.context = Math.min(settings.context, processor.maxPositions);
    this.seesPictures = settings.pictures !== false && Boolean(checkpoint.spec.tower);
    this.isUntrained = !model.adapter;
    const turn = { role: "user", content: "?" } as const;
    const [now, later] = [
      processor.prompt([turn]),
      processor.prompt([turn, { role: "assistant", content: "!" }, turn]),
    ];
    const shared = now.findIndex((token, index) => token !== later[index]);
    this.#tail = shared < 0 ? 1 : now.length - shared;
  }

  count(text: string): number {
    return this.model.processor.encode(text).length;
  }

  async countPicture(png: Uint8Array): Promise<number> {
    const { processor, settings, adapter } = this.model;
    const image = processor.planImage(await readImageSize(png), settings.maxPixels ?? adapter?.maxPixels);
    return processor.prompt([{ role: "user", content: [{ type: "image", image }] }]).length;
  }

  async reply(messages: Messages, { openings = [], maxTokens, assistant, signal }: ReplyForm): Promise<string> {
    const { model, settings, usage } = this;
    const prepared = await model.prepare(messages);
    const [prompt = { ...prepared, images: [] }] = await model.load([prepared]);
    const starts = openings.map((opening) => this.#tokensOf(opening));
    const key = [Number.parseInt(digest(JSON.stringify(prompt.tokens)).slice(0, 12), 16)];
    const [[completion] = []] = await sample(
      model,
      [{ prompt, key, openings: starts, keep: prompt.tokens.length - this.#tail }],
      {
        // No limit may cut an opening short.
        maxTokens: Math.max(
          Math.min(maxTokens, settings.maxTokens ?? maxTokens),
          ...starts.map(({ length }) => length),
        ),
        ...{ temperature: settings.temperature ?? 0, assistant, signal },
      },
    );
    usage.calls++;
    usage.promptTokens += prompt.tokens.length;
    usage.completionTokens += completion?.tokens.length ?? 0;
    return completion?.text.trim() ?? "";
  }

  async digest(): Promise<string> {
    const { temperature, maxTokens } = this.settings;
    return this.model.digest(this.context, this.seesPictures, temperature, maxTokens);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    if (this.ownsModel) await this.model[Symbol.asyncDispose]();
  }

  #tokensOf({ text, open }: Opening): number[] {
    const tokens = this.model.processor.reply(text);
    return open ? tokens.slice(0, -1) : tokens;
  }
}
