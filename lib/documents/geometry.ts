/** Boxes and words on an upright page, in its own units: points for a PDF, and pixels for an image. */

export type Box = [left: number, top: number, right: number, bottom: number];

/** Quarter turns, clockwise. */
export type Turn = 0 | 1 | 2 | 3;

export interface Word {
  text: string;
  box: Box;
  /** Of its type. */
  size: number;
  bold?: boolean;
  /** It does not run the way that most of the page does. */
  sideways?: boolean;
}

export const widthOf = (box: Box) => box[2] - box[0];
export const heightOf = (box: Box) => box[3] - box[1];
export const areaOf = (box: Box) => widthOf(box) * heightOf(box);

export function around(items: readonly { box: Box }[]): Box {
  return items.map(({ box }) => box).reduce(union);
}

export function union(a: Box, b: Box): Box {
  return [Math.min(a[0], b[0]), Math.min(a[1], b[1]), Math.max(a[2], b[2]), Math.max(a[3], b[3])];
}

/** The width that two boxes share. Where they share none, it is minus the gap between them. */
export function sharedWidth(a: Box, b: Box): number {
  return Math.min(a[2], b[2]) - Math.max(a[0], b[0]);
}

export function sharedHeight(a: Box, b: Box): number {
  return Math.min(a[3], b[3]) - Math.max(a[1], b[1]);
}

export function onOneLine(a: Box, b: Box): boolean {
  return sharedHeight(a, b) > 0.5 * Math.min(heightOf(a), heightOf(b));
}

export function holdsMiddleOf(outer: Box, inner: Box): boolean {
  const [x, y] = [(inner[0] + inner[2]) / 2, (inner[1] + inner[3]) / 2];
  return x >= outer[0] && x <= outer[2] && y >= outer[1] && y <= outer[3];
}

export function mapBox(box: Box, change: (value: number) => number): Box {
  return box.map(change) as Box;
}

export function rounded(box: Box): Box {
  return mapBox(box, (value) => Math.round(10 * value) / 10);
}
