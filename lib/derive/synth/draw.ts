/** Draws a page in a layout and typeface of its own, and then wears it as a scanner would. */
import { createCanvas, type SKRSContext2D } from "@napi-rs/canvas";
import { sum } from "../../numbers.ts";
import { typefaces } from "./fonts.ts";
import type { Block, Page } from "./page.ts";
import type { Random } from "./random.ts";
import { scan } from "./scan.ts";

/** The test split shares no layout with the others. `mixed` is for the pages that training draws for itself. */
const layouts = {
  train: { table: ["plain", "ruled", "grid"], pairs: ["beside", "spread"], options: ["down"] },
  test: { table: ["striped", "framed"], pairs: ["dotted", "above"], options: ["across"] },
  mixed: {
    table: ["plain", "ruled", "grid", "banded", "dashed", "columns"],
    pairs: ["beside", "spread", "tabbed", "captioned", "boxed"],
    options: ["down", "two-up"],
  },
} as const;
type Layout = { [Part in keyof typeof layouts.train]: (typeof layouts)[keyof typeof layouts][Part][number] };
type Of<Kind> = Extract<Block, { kind: Kind }>;

const tallest = 2400;

/** As a JPEG. */
export function draw(page: Page, random: Random, use: keyof typeof layouts): Promise<Buffer> {
  const choices = layouts[use];
  const layout: Layout = {
    table: random.pick(choices.table),
    pairs: random.pick(choices.pairs),
    options: random.pick(choices.options),
  };
  return new Painter(random, layout).paint(page);
}

class Painter {
  readonly #size: number;
  readonly #leading: number;
  readonly #left: number;
  readonly #right: number;
  readonly #face: (typeof typefaces)[number];
  readonly #paper: string;
  readonly #pen: SKRSContext2D;
  /** The middle of the next line. */
  #y: number;

  constructor(
    private readonly random: Random,
    private readonly layout: Layout,
  ) {
    this.#size = random.integer(17, 22);
    this.#leading = this.#size + random.integer(9, 18);
    this.#left = random.integer(28, 56);
    this.#right = this.#left + this.#size * random.integer(26, 31);
    this.#y = this.#left + this.#size;
    this.#face = random.pick(typefaces);
    this.#paper = random.pick(["#ffffff", "#fbf8f0", "#f1f3f5", "#f6f0dc"]);
    this.#pen = createCanvas(this.#left + this.#right, tallest).getContext("2d");
    const ink = random.pick(["#000000", "#222222", "#14213d", "#4a4a4a"]);
    Object.assign(this.#pen, { fillStyle: ink, strokeStyle: ink, lineWidth: 1.5, textBaseline: "middle" });
  }

  paint({ title, blocks, stamp }: Page): Promise<Buffer> {
    const centred = this.random.chance(0.5);
    this.#write(title, centred ? (this.#left + this.#right) / 2 : this.#left, centred ? "center" : "left", 1.25);
    this.#y += 1.4 * this.#leading;
    for (const block of blocks) {
      if (block.kind === "pairs") this.#pairs(block);
      else if (block.kind === "table") this.#table(block);
      else this.#options(block);
      this.#y += 0.6 * this.#leading;
    }
    if (stamp) this.#stamp(stamp);
    const [width, height] = [this.#left + this.#right, Math.ceil(this.#y + this.#left / 2)];
    return scan(this.#pen, { width, height, paper: this.#paper }, this.random);
  }

  /** With a `boldScale`, in bold at that size. Returns the text's width. */
  #write(text: string, x: number, textAlign: "left" | "center" | "right" = "left", boldScale?: number): number {
    Object.assign(this.#pen, { textAlign, font: this.#font(boldScale) }).fillText(text, x, this.#y);
    return this.#pen.measureText(text).width;
  }

  #font(boldScale?: number): string {
    return boldScale ? `${boldScale * this.#size}px ${this.#face.bold}` : `${this.#size}px ${this.#face.regular}`;
  }

  #line(...points: [number, number][]): void {
    this.#pen.beginPath();
    for (const point of points) this.#pen.lineTo(...point);
    this.#pen.stroke();
  }

  /** Whatever `work` changes of the pen is undone afterwards. */
  #with(style: Partial<SKRSContext2D>, work: () => void): void {
    this.#pen.save();
    Object.assign(this.#pen, style);
    work();
    this.#pen.restore();
  }

  #pairs({ rows }: Of<"pairs">): void {
    const style = this.layout.pairs;
    if (style === "above" || style === "captioned") this.#pairsInTwoColumns(rows, style);
    else for (const [name, value] of rows) this.#pair(name, value, style);
  }

  #pair(name: string, value: string, style: Layout["pairs"]): void {
    const middle = (this.#left + this.#right) / 2;
    const end = this.#left + this.#write(style === "beside" ? `${name}: ${value}` : name, this.#left);
    if (style === "tabbed" || style === "boxed") this.#write(value, middle);
    if (style === "boxed")
      this.#pen.strokeRect(middle - 8, this.#y - 0.6 * this.#size, 9 * this.#size, 1.2 * this.#size);
    if (style === "spread" || style === "dotted") {
      const start = this.#right - this.#write(value, this.#right, "right");
      for (let x = end + 10; style === "dotted" && x < start - 10; x += 8)
        this.#pen.fillRect(x, this.#y + this.#size / 4, 2, 2);
    }
    this.#y += this.#leading;
  }

  #pairsInTwoColumns(rows: Of<"pairs">["rows"], style: "above" | "captioned"): void {
    for (const [index, [name, value]] of rows.entries()) {
      const x = index % 2 ? (this.#left + this.#right) / 2 : this.#left;
      if (style === "above") this.#write(name, x, "left", 0.8);
      else this.#write(value, x);
      this.#y += 0.8 * this.#leading;
      if (style === "above") this.#write(value, x);
      else this.#write(`(${name})`, x, "left", 0.7);
      this.#y += (index % 2 || index === rows.length - 1 ? 1.1 : -0.8) * this.#leading;
    }
  }

  #table({ head, rows, numeric }: Of<"table">): void {
    const [style, pen, all] = [this.layout.table, this.#pen, [head, ...rows]];
    pen.font = this.#font(1);
    const widths = head.map((_, column) => Math.max(...all.map((row) => pen.measureText(row[column] ?? "").width)));
    const spare = (this.#right - this.#left - sum(widths)) / head.length;
    const edges = [...widths, 0].map((_, column) => this.#left + sum(widths.slice(0, column)) + column * spare);
    const top = this.#y - this.#leading / 2;

    for (const [index, row] of all.entries()) {
      const bottom = this.#y + this.#leading / 2;
      if ((style === "striped" && index % 2 === 0) || (style === "banded" && index === 0))
        this.#with({ globalAlpha: 0.12 }, () =>
          pen.fillRect(this.#left, bottom - this.#leading, this.#right - this.#left, this.#leading),
        );
      for (const [column, cell] of row.entries()) {
        const isNumber = column >= head.length - numeric;
        const x = isNumber ? (edges[column + 1] ?? 0) - 6 : (edges[column] ?? 0) + 6;
        this.#write(cell, x, isNumber ? "right" : "left", index === 0 ? 1 : undefined);
      }
      const isEdge = index === 0 || index === rows.length;
      if (style === "grid" || (style === "ruled" && isEdge)) this.#line([this.#left, bottom], [this.#right, bottom]);
      for (let x = this.#left; style === "dashed" && x < this.#right; x += 12) pen.fillRect(x, bottom, 6, 1);
      this.#y += this.#leading;
    }
    if (style !== "grid" && style !== "framed" && style !== "columns") return;
    const height = all.length * this.#leading;
    if (style !== "columns") pen.strokeRect(this.#left, top, this.#right - this.#left, height);
    for (const x of edges.slice(1, -1)) this.#line([x, top], [x, top + height]);
  }

  #options(block: Of<"boxes" | "circled">): void {
    const [pen, size] = [this.#pen, this.#size];
    const columns = { down: 1, "two-up": 2, across: 3 }[this.layout.options];
    const hand = {
      strokeStyle: this.random.pick(["#10207a", "#111111", "#a01818"]),
      lineWidth: this.random.integer(2, 3),
    };
    const crosses = this.random.chance(0.5);
    this.#write(block.question, this.#left, "left", 1);

    for (const [index, option] of block.options.entries()) {
      if (index % columns === 0) this.#y += 1.15 * this.#leading;
      const x = this.#left + size / 2 + ((index % columns) * (this.#right - this.#left - size)) / columns;
      const y = this.#y;
      const width = this.#write(option, block.kind === "boxes" ? x + 1.4 * size : x);

      if (block.kind === "circled") {
        if (option !== block.chosen) continue;
        pen.beginPath();
        pen.ellipse(
          x + width / 2,
          y,
          width / 2 + 0.7 * size,
          0.8 * size,
          this.random.integer(-6, 6) / 100,
          0,
          2 * Math.PI,
        );
        this.#with(hand, () => pen.stroke());
        continue;
      }
      pen.strokeRect(x, y - size / 2, size, size);
      const at = (across: number, down: number): [number, number] => [x + across * size, y + down * size];
      const strokes = crosses
        ? [
            [at(0, -0.5), at(1, 0.5)],
            [at(1, -0.5), at(0, 0.5)],
          ]
        : [[at(0.15, 0), at(0.45, 0.35), at(1.1, -0.65)]];
      for (const stroke of block.ticked.includes(option) ? strokes : []) this.#with(hand, () => this.#line(...stroke));
    }
    this.#y += this.#leading;
  }

  /** Below the text, so that it hides no evidence. */
  #stamp(word: string): void {
    const [pen, size, colour] = [this.#pen, this.#size, this.random.pick(["#b3202c", "#1f3f99", "#2a7340"])];
    this.#with(
      {
        fillStyle: colour,
        strokeStyle: colour,
        lineWidth: 4,
        globalAlpha: 0.75,
        textAlign: "center",
        font: this.#font(1.9),
      },
      () => {
        const width = pen.measureText(word).width + 1.5 * size;
        pen.translate(this.random.integer(this.#left + 7 * size, this.#right - 7 * size), this.#y + 2 * size);
        pen.rotate(this.random.integer(-20, 20) / 100);
        pen.fillText(word, 0, 0);
        pen.strokeRect(-width / 2, -1.5 * size, width, 3 * size);
      },
    );
    this.#y += 5 * size;
  }
}
