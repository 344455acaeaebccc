/** A model's pictures: known by their content, and kept, once the tower has seen them, in a bounded cache. */
import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { type ImageSource, readImage, readImageBytes, readImageSize } from "../documents/image.ts";
import { callNow } from "../engine/engine.ts";
import { featureCacheBytes } from "../engine/footprint.ts";
import type { ImageHandle, ModelHandle } from "../engine/native.ts";
import type { ImagePlan, ModelSpec } from "../engine/spec.ts";
import { InputError } from "../errors.ts";
import type { Processor } from "./processor.ts";

/** Light enough to keep for a whole data set: it holds no pixels. */
export interface Picture extends ImagePlan {
  source: ImageSource;
  digest: string;
}

/** Enough for work that passes through its pages once. Training comes back to them, and fills the cache. */
export const recentPictures = 64;

export class Pictures {
  readonly #cache = new LRUCache<string, ImageHandle>({ maxSize: featureCacheBytes });

  constructor(
    private readonly model: ModelHandle,
    private readonly spec: ModelSpec,
    private readonly processor: Processor,
  ) {}

  async describe(source: ImageSource, maxPixels?: number): Promise<Picture> {
    const plan = this.processor.planImage(await readImageSize(source), maxPixels);
    return { ...plan, source, digest: await digestOf(source) };
  }

  /** Equal pictures get one handle, whatever the cache holds, so that what a call shares never depends on it. */
  async load(pictures: Picture[], forAdaptedTower: boolean): Promise<ImageHandle[]> {
    const loading = new Map<string, Promise<ImageHandle>>();
    return Promise.all(
      pictures.map((picture) => {
        const key = JSON.stringify([picture.digest, picture.steps, forAdaptedTower]);
        return loading.getOrInsertComputed(key, () => this.#loadOne(key, picture, forAdaptedTower));
      }),
    );
  }

  trim(kept: number): void {
    while (this.#cache.size > kept) this.#cache.pop();
  }

  async #loadOne(key: string, picture: Picture, forAdaptedTower: boolean): Promise<ImageHandle> {
    const cached = this.#cache.get(key);
    if (cached) return cached;
    const pixels = await readImage(picture.source);
    if ((await digestOf(picture.source)) !== picture.digest)
      throw new InputError(`${picture.source} changed while in use.`);
    // Another call may have loaded it meanwhile.
    const handle =
      this.#cache.get(key) ?? callNow("createImage", { model: this.model, pixels, plan: picture, forAdaptedTower });
    this.#cache.set(key, handle, { size: forAdaptedTower ? pixels.data.length : this.#featureBytes(picture) });
    return handle;
  }

  #featureBytes({ steps }: ImagePlan): number {
    const { decoder, tower } = this.spec;
    const area = steps.reduce((sum, { view, width, height }) => sum + (view ? width * height : 0), 0);
    return tower ? (area / (tower.patch * tower.merge) ** 2) * (1 + tower.deepStack.length) * decoder.width * 4 : 1;
  }
}

async function digestOf(source: ImageSource): Promise<string> {
  return createHash("sha256")
    .update(await readImageBytes(source))
    .digest("hex");
}
