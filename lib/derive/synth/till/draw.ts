/** Draws a till receipt as a worn thermal printer and a flatbed scanner would leave it. */
import { createCanvas, type SKRSContext2D } from "@napi-rs/canvas";
import { tillFaces } from "../fonts.ts";
import type { Random } from "../random.ts";
import { scan } from "../scan.ts";
import type { Line, Till } from "./lines.ts";

/** As a JPEG. */
export function drawTill({ width: characters, lines }: Till, random: Random): Promise<Buffer> {
  const [pitch, margin] = [random.integer(115, 150) / 10, random.integer(8, 60)];
  const width = Math.ceil(characters * pitch + 2 * margin);
  const size = (pitch * random.integer(17, 24)) / 10;
  const leading = (size * random.integer(105, 145)) / 100;
  // Till rolls are long, however little they hold.
  const height = Math.ceil(Math.max((lines.length + 4) * leading, (width * random.integer(16, 26)) / 10));
  const pen = createCanvas(width, height).getContext("2d");
  const face = random.pick(tillFaces);
  const [capitals, heavy, dashes] = [
    random.chance(0.5),
    random.chance(0.15),
    random.pick([[], [6, 4], [2, 3], [9, 2]]),
  ];
  const ink = random.pick(["#000000", "#000000", "#222222", "#444444", "#666666", "#8a8a8a", "#5a54b0"]);
  Object.assign(pen, { fillStyle: ink, strokeStyle: ink, lineWidth: 1.5, textBaseline: "middle" });

  // Any typeface is squeezed until its digits are a character wide.
  pen.font = `${size}px ${face.regular}`;
  const squeeze = ((face.proportional ? 0.92 : 1) * pitch) / pen.measureText("0").width;
  const write = ({ cells, loud }: Line, y: number) => {
    pen.font = `${size}px ${loud || heavy ? face.bold : face.regular}`;
    for (const { text, at, align = "left" } of cells) {
      pen.setTransform(squeeze, 0, 0, loud ? 1.3 : 1, margin + at * pitch, y);
      pen.textAlign = align;
      pen.fillText(capitals ? text.toUpperCase() : text, 0, 0, (text.length * pitch) / squeeze || undefined);
    }
    pen.resetTransform();
  };

  let y = 2 * leading + random.integer(0, Math.floor(0.7 * (height - (lines.length + 4) * leading)));
  for (const line of lines) {
    write(line, y);
    if (line.mark === "rule") {
      pen.setLineDash(dashes);
      pen.strokeRect(margin, y, width - 2 * margin, 0.01);
    }
    for (let x = 0.2 * width; line.mark === "barcode" && x < 0.8 * width; x += random.integer(4, 8))
      pen.fillRect(x, y - leading, random.integer(1, 4), 2 * leading);
    y += line.mark === "rule" ? 0.7 * leading : leading;
  }
  wear(pen, random, width, height);
  const paper = random.pick(["#ffffff", "#ffffff", "#ffffff", "#f4f4f4", "#e6e6e6", "#d8d8d8", "#f7f4e8"]);
  return scan(pen, { width, height, paper }, random);
}

/** Dead dots in the print head, faded patches, a clerk's pen, and the scanner's dark lid. */
function wear(pen: SKRSContext2D, random: Random, width: number, height: number): void {
  const ellipse = (across: number, down: number) => {
    pen.beginPath();
    pen.ellipse(
      random.integer(0, width),
      random.integer(0, height),
      across,
      down,
      random.integer(-4, 4) / 10,
      0,
      2 * Math.PI,
    );
  };
  pen.save();
  Object.assign(pen, { globalCompositeOperation: "destination-out", globalAlpha: 0.7 });
  for (let streak = random.pick([0, 0, 3, 20]); streak > 0; streak--)
    pen.fillRect(random.integer(0, width), 0, 1, height);
  pen.globalAlpha = 0.35;
  for (let patch = random.pick([0, 0, 2, 5]); patch > 0; patch--) {
    ellipse(random.integer(40, 200), random.integer(80, 500));
    pen.fill();
  }
  pen.restore();

  pen.save();
  Object.assign(pen, { strokeStyle: random.pick(["#202060", "#222222"]), fillStyle: "#181818", lineWidth: 2 });
  pen.setLineDash([]);
  ellipse(random.integer(50, 90), random.integer(25, 50));
  if (random.chance(0.3)) pen.stroke();
  if (random.chance(0.3)) pen.strokeRect(random.integer(-3, 3), random.integer(-3, 8), width, height);
  if (random.chance(0.15)) pen.fillRect(0, 0, width, random.integer(5, 30));
  pen.restore();
}
