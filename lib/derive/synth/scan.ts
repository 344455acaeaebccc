/** Turns a drawing into a scan of it. */
import type { SKRSContext2D } from "@napi-rs/canvas";
import sharp from "sharp";
import type { Random } from "./random.ts";

/** A JPEG with specks, skew, blur and compression. One page in four is clean. */
export function scan(
  pen: SKRSContext2D,
  { width, height, paper }: { width: number; height: number; paper: string },
  random: Random,
): Promise<Buffer> {
  const wear = random.integer(0, 3);
  pen.globalAlpha = 0.35;
  for (let speck = 0; speck < 40 * wear; speck++)
    pen.fillRect(random.integer(0, width), random.integer(0, height), 1, 1);
  return sharp(pen.getImageData(0, 0, width, height).data, { raw: { width, height, channels: 4 } })
    .flatten({ background: paper })
    .rotate((wear * random.integer(-4, 4)) / 10, { background: paper })
    .blur(wear > 1 && 0.3 * wear)
    .jpeg({ quality: 90 - 15 * wear })
    .toBuffer();
}
