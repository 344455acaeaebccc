/** Replies from the engine. Each turn of a conversation continues from the last one's computed prefix. */
import { call } from "../engine/engine.ts";
import { digest } from "../journal.ts";
import type { Reporting } from "../progress.ts";
import { loadModel, type Model } from "./model.ts";
import {
  charge,
  type Messages,
  noUsage,
  type Opening,
  type ReplyForm,
  type Responder,
  type ResponderSettings,
} from "./responder.ts";
import { conversationMaxPixels, LocalRuler } from "./ruler.ts";
import { sample } from "./sample.ts";
import { modelSettings } from "./settings.ts";

export type Call = ReplyForm & { messages: Messages };

const drawingTemperature = 0.7;

/** A conversation holds several pictures, so they get a budget where neither the model nor its adapter has one. */
export function forConversation(model: Model): Model {
  const view = model.using(model.adapter);
  view.settings.maxPixels ??= model.adapter?.maxPixels ?? conversationMaxPixels;
  return view;
}

export class LocalResponder extends LocalRuler implements Responder {
  readonly name: string;
  readonly isUntrained: boolean;
  readonly usage = noUsage();
  /** The tokens at a prompt's end that the template may write otherwise once the reply has been added. */
  readonly #tail: number;

  static async open(settings: ResponderSettings, reporting: Reporting): Promise<LocalResponder> {
    const { model } = settings;
    if (typeof model === "object") return new LocalResponder(model, settings, false);
    const loaded = await loadModel({ ...modelSettings.strip().parse(settings), ...reporting });
    return new LocalResponder(forConversation(loaded), settings, true);
  }

  private constructor(
    private readonly model: Model,
    private readonly settings: ResponderSettings,
    private readonly ownsModel: boolean,
  ) {
    const { processor, checkpoint, adapter } = model;
    super(checkpoint, processor, settings, model.settings.maxPixels ?? adapter?.maxPixels);
    [this.name, this.isUntrained] = [model.id, !adapter];
    const turn = { role: "user", content: "?" } as const;
    const [now, later] = [
      processor.prompt([turn]),
      processor.prompt([turn, { role: "assistant", content: "!" }, turn]),
    ];
    const shared = now.findIndex((token, index) => token !== later[index]);
    this.#tail = shared < 0 ? 1 : now.length - shared;
  }

  async reply(messages: Messages, form: ReplyForm): Promise<string> {
    const [reply = ""] = await this.replyAll([{ ...form, messages }]);
    return reply;
  }

  /** Calls with the same limits share their passes. Which do depends on the list alone, never on timing. */
  async replyAll(calls: Call[]): Promise<string[]> {
    const prepared = await this.model.load(
      await Promise.all(calls.map(({ messages }) => this.model.prepare(messages))),
    );
    const requests = prepared.map((prompt, place) => {
      const { openings = [], draw, bill, assistant, signal, ...asked } = calls[place] as Call;
      const { maxTokens = asked.maxTokens, temperature = draw === undefined ? 0 : drawingTemperature } = this.settings;
      const starts = openings.map((opening) => this.#tokensOf(opening));
      // No limit may cut an opening short.
      const most = Math.max(Math.min(asked.maxTokens, maxTokens), ...starts.map(({ length }) => length));
      const key = [Number.parseInt(digest(JSON.stringify(prompt.tokens)).slice(0, 12), 16), ...(draw ? [draw] : [])];
      const request = { prompt, key, openings: starts, keep: prompt.tokens.length - this.#tail };
      return { place, bill, request, options: { maxTokens: most, temperature, assistant, signal } };
    });

    const replies: string[] = [];
    for (const alike of Map.groupBy(requests, ({ options }) => JSON.stringify(options)).values()) {
      const sampled = await sample(
        this.model,
        alike.map(({ request }) => request),
        alike[0]?.options ?? {},
      );
      for (const [order, { place, bill, request }] of alike.entries()) {
        const { text = "", tokens = [] } = sampled[order]?.[0] ?? {};
        const cost = { calls: 1, promptTokens: request.prompt.tokens.length, completionTokens: tokens.length };
        for (const usage of [this.usage, bill]) charge(usage, cost);
        replies[place] = text.trim();
      }
    }
    return replies;
  }

  /** Drops the computed prefixes, as any call to the engine but sampling does. */
  forget(): Promise<void> {
    return call("encodeImages", { images: [] });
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
