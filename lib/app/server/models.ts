/** The loaded model under each name that a request may give: `default`, `base`, and the adapters in a folder. */
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { LRUCache } from "lru-cache";
import { z } from "zod";
import { asInputError } from "../../errors.ts";
import type { Adapter } from "../../models/adapter.ts";
import type { Model } from "../../models/model.ts";
import { weightsIn } from "../../models/peft.ts";
import { recentPictures } from "../../models/pictures.ts";
import { Refusal } from "./route.ts";

export const modelName = z.string().default("default").describe("One of the names that /v1/models lists");

export class Models {
  /** One that drops out is freed once no request holds it. */
  readonly #loaded = new LRUCache<string, Promise<Adapter>>({ max: 8 });

  constructor(
    private readonly model: Model,
    private readonly folder?: string,
  ) {}

  /** The folder is listed anew each time, so a run that has just finished can be chosen. */
  async names(): Promise<string[]> {
    return [...new Set(["default", "base", ...(await this.#stored()).keys()])];
  }

  /** A name is looked up in the listing, and never made into a path. */
  async named(name: string): Promise<Model> {
    this.model.forgetPictures(recentPictures);
    if (name === "default") return this.model;
    if (name === "base") return this.model.using(undefined);
    const stored = (await this.#stored()).get(name);
    if (!stored) throw new Refusal(404, `There is no such model. There are: ${(await this.names()).join(", ")}.`);
    const key = `${stored.changed} ${name}`;
    const adapter = this.#loaded.get(key) ?? this.model.loadAdapter(stored.path);
    this.#loaded.set(key, adapter);
    adapter.catch(() => this.#loaded.delete(key));
    return this.model.using(await adapter);
  }

  async #stored(): Promise<Map<string, { path: string; changed: number }>> {
    const { folder } = this;
    const found = new Map<string, { path: string; changed: number }>();
    if (folder === undefined) return found;
    for (const name of await readdir(folder).catch((error) => Promise.reject(asInputError(error)))) {
      const path = join(folder, name);
      const weights = await stat(weightsIn(path)).catch(() => undefined);
      if (weights) found.set(name, { path, changed: weights.mtimeMs });
    }
    return found;
  }
}
