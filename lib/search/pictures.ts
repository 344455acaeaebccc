/** A document's pages as an embedding model sees them, such as Qwen3-VL-Embedding. */
import type { Document } from "../documents/document.ts";
import { digest } from "../journal.ts";
import { fingerprintOf } from "../models/fingerprint.ts";
import type { Model } from "../models/model.ts";
import type { Reporting } from "../progress.ts";

const instruction = "Find the page of the document that answers the question.";
const longestSide = 1280;

export class PagePictures {
  /** Each page is kept as soon as it is done, so an interrupted run resumes. */
  static async open(document: Document, model: Model, { signal, onProgress }: Reporting): Promise<PagePictures> {
    const { dtype, maxPixels } = model.settings;
    const key = digest(await fingerprintOf(model.checkpoint.tensors), `${dtype} ${maxPixels}`).slice(0, 16);
    const vectors: number[][] = [];
    for (let page = 1; page <= document.pageCount; page++) {
      onProgress?.({ task: "embedding pages", done: page - 1, total: document.pageCount });
      const embed = async () => {
        const image = await document.picture(page, longestSide);
        const [vector = []] = await model.embed([[{ type: "image", image }]], { signal, adapter: null });
        return Array.from(vector);
      };
      vectors.push(await document.store.keep(`embedding-${key}-${page}`, embed));
    }
    return new PagePictures(model, vectors);
  }

  private constructor(
    private readonly model: Model,
    private readonly vectors: number[][],
  ) {}

  /** Cosines, a page each. */
  async similarities(query: string): Promise<number[]> {
    const [asked = []] = await this.model.embed([query], { instruction, adapter: null });
    return this.vectors.map((vector) => vector.reduce((total, value, index) => total + value * (asked[index] ?? 0), 0));
  }
}
