/** Levels a scan that lay askew, so that its lines can be told apart. */

import { median } from "../../numbers.ts";
import { type Box, union, type Word } from "../geometry.ts";
import { isProse, runsOf } from "./runs.ts";

export class Slant {
  /** How far a line falls for each unit of its length. */
  readonly #slope: number;

  constructor(words: Word[]) {
    const slopes = runsOf(words)
      .filter((run) => isProse(run) && run.words.length > 2)
      .map(({ words }) => {
        const [first, last] = [words[0], words.at(-1)].map((word) => middleOf((word as Word).box)) as [Point, Point];
        return (last[1] - first[1]) / (last[0] - first[0]);
      });
    this.#slope = median(slopes);
  }

  level(word: Word): Word {
    const { box } = word;
    const [x, y] = middleOf(box);
    const [across, down] = [this.#slope * y, -this.#slope * x];
    return { ...word, box: [box[0] + across, box[1] + down, box[2] + across, box[3] + down] };
  }

  /** The box on the page as it lies, around one on the levelled page. */
  restore([left, top, right, bottom]: Box): Box {
    const corner = (x: number, y: number): Box => {
      const point = [x - this.#slope * y, y + this.#slope * x] as const;
      return [...point, ...point];
    };
    return [corner(left, top), corner(right, top), corner(left, bottom), corner(right, bottom)].reduce(union);
  }
}

type Point = [x: number, y: number];

function middleOf(box: Box): Point {
  return [(box[0] + box[2]) / 2, (box[1] + box[3]) / 2];
}
