/** Gathers a page's images and curves into figures. */

import type { Size } from "../../engine/spec.ts";
import { sum } from "../../numbers.ts";
import {
  areaOf,
  type Box,
  heightOf,
  holdsMiddleOf,
  sharedHeight,
  sharedWidth,
  union,
  type Word,
  widthOf,
} from "../geometry.ts";

/** Boxes that are nearer to one another than `gap`, as one box each. */
export function clustersOf(boxes: Box[], gap: number): Box[] {
  let clusters: Box[] = [];
  for (let box of boxes) {
    for (let before = -1; before !== clusters.length; ) {
      before = clusters.length;
      const touching = new Set(
        clusters.filter((other) => Math.min(sharedWidth(box, other), sharedHeight(box, other)) > -gap),
      );
      clusters = clusters.filter((other) => !touching.has(other));
      box = [...touching].reduce(union, box);
    }
    clusters.push(box);
  }
  return clusters;
}

/** Marks that nearly touch, together. Backgrounds that fill the page are left out. */
export function picturesOf(marks: Box[], { width, height }: Size): Box[] {
  return clustersOf(
    marks.filter((mark) => areaOf(mark) < 0.85 * width * height),
    0.015 * Math.max(width, height),
  );
}

/** A picture that is mostly text is a panel or a scan, and a tiny one is an icon. */
export function figuresOf(marks: Box[], words: Word[], page: Size): Box[] {
  const onPage = (box: Box): Box => [
    Math.max(0, box[0]),
    Math.max(0, box[1]),
    Math.min(page.width, box[2]),
    Math.min(page.height, box[3]),
  ];
  return picturesOf(marks, page)
    .map(onPage)
    .filter((box) => {
      const inked = sum(words.filter((word) => holdsMiddleOf(box, word.box)).map((word) => areaOf(word.box)));
      const isLarge = widthOf(box) > 0.1 * page.width && heightOf(box) > 0.05 * page.height;
      return isLarge && inked < 0.25 * areaOf(box);
    });
}
