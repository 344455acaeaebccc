/** Measures prompts as a local model's own tokenizer and image sizes do. It needs no weights. */
import { readImageSize } from "../documents/image.ts";
import type { Checkpoint } from "./checkpoint.ts";
import type { Processor } from "./processor.ts";
import type { ResponderSettings, Ruler } from "./responder.ts";

/** Several pages have to fit in one conversation. An adapter's own size holds instead, if it has one. */
export const conversationMaxPixels = 1024 * 1024;

export class LocalRuler implements Ruler {
  readonly context: number;
  readonly seesPictures: boolean;

  constructor(
    { spec }: Checkpoint,
    private readonly processor: Processor,
    { context, pictures }: Pick<ResponderSettings, "context" | "pictures">,
    readonly maxPixels?: number,
  ) {
    this.context = Math.min(context, processor.maxPositions);
    this.seesPictures = pictures !== false && Boolean(spec.tower);
  }

  count(text: string): number {
    return this.processor.encode(text).length;
  }

  async countPicture(png: Uint8Array): Promise<number> {
    const image = this.processor.planImage(await readImageSize(png), this.maxPixels);
    return this.processor.prompt([{ role: "user", content: [{ type: "image", image }] }]).length;
  }
}
