/** Draws a page in large type on one square, which a small model can read as a single tile. */
import { createCanvas } from "@napi-rs/canvas";
import { sans } from "./fonts.ts";
import type { Random } from "./random.ts";

/** A line with its left cell against the left margin, and its right cell against the right. */
export type Row = [left: string, right: string];

export interface Page {
  title: string;
  /** Groups of rows, with a rule between each and the next. Seven rows in three groups fit. */
  sections: Row[][];
}

const side = 512;

const { regular, medium, bold } = sans;

/** The page as a PNG, in a style drawn from `random`. */
export function drawSimple({ title, sections }: Page, random: Random): Promise<Buffer> {
  const canvas = createCanvas(side, side);
  const pen = canvas.getContext("2d");
  const size = random.integer(23, 26);
  const leading = size + random.integer(20, 26);
  const margin = random.integer(36, 72);
  const write = (text: string, align: "left" | "center" | "right", y: number) => {
    pen.textAlign = align;
    pen.fillText(text, { left: margin, center: side / 2, right: side - margin }[align], y);
  };

  pen.fillStyle = random.pick(["#ffffff", "#fbf8f0", "#f4f6f8"]);
  pen.fillRect(0, 0, side, side);
  pen.fillStyle = pen.strokeStyle = random.pick(["#000000", "#222222", "#14213d"]);
  pen.lineWidth = 2;
  pen.setLineDash(random.pick([[], [8, 6]]));

  let y = random.integer(48, 68);
  pen.font = `${size + 4}px ${bold}`;
  write(title, random.pick(["left", "center"] as const), y);

  pen.font = `${size}px ${random.pick([regular, medium])}`;
  for (const [index, rows] of sections.entries()) {
    if (index > 0) {
      y += leading / 2;
      pen.beginPath();
      pen.moveTo(margin, Math.round(y));
      pen.lineTo(side - margin, Math.round(y));
      pen.stroke();
    }
    for (const [left, right] of rows) {
      y += leading;
      write(left, "left", y);
      write(right, "right", y);
    }
  }
  return canvas.encode("png");
}

/** A number alone on a white page, as a PNG. */
export function drawNumber(number: string): Promise<Buffer> {
  const canvas = createCanvas(side, side);
  const pen = canvas.getContext("2d");
  pen.fillStyle = "white";
  pen.fillRect(0, 0, side, side);
  Object.assign(pen, { fillStyle: "black", font: `120px ${bold}`, textAlign: "center", textBaseline: "middle" });
  pen.fillText(number, side / 2, side / 2);
  return canvas.encode("png");
}
