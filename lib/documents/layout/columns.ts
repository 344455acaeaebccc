/** Cuts a page into single columns, in reading order. */
import { type Box, onOneLine, union } from "../geometry.ts";
import { isProse, type Run } from "./runs.ts";

/** Runs with no clear strip of paper between them, from one side of the region to the other. */
interface Band {
  runs: Run[];
  box: Box;
}

const mostCuts = 4;

export function columnsOf(runs: Run[], depth = 0): Run[][] {
  const bands = bandsOf(runs);
  const gutter = depth < mostCuts ? findGutter(bands) : undefined;
  if (gutter === undefined) return [runs];

  // A wide table's cells may all miss the gutter. Its rows have several runs, on both sides, and no prose beside it.
  const isTableRow = (band?: Band) =>
    band !== undefined &&
    band.runs.length > 2 &&
    !band.runs.some(
      (run) => isProse(run) && Math.min(...[run.box[0], run.box[2]].map((x) => Math.abs(x - gutter))) < 5 * run.size,
    ) &&
    sides(band.runs, gutter).every((side) => side.length > 0);
  const spans = (band: Band, index: number) =>
    crosses(band, gutter) ||
    (isTableRow(band) &&
      [bands[index - 1], bands[index + 1]].some((next) => next && (isTableRow(next) || crosses(next, gutter))));

  const stretches: { runs: Run[]; spans: boolean }[] = [];
  for (const [index, band] of bands.entries()) {
    const last = stretches.at(-1);
    if (last?.spans === spans(band, index)) last.runs.push(...band.runs);
    else stretches.push({ runs: [...band.runs], spans: spans(band, index) });
  }
  const parts = stretches.flatMap(({ runs, spans }) => (spans ? [runs] : sides(runs, gutter)));
  return parts.filter((part) => part.length > 0).flatMap((part) => columnsOf(part, depth + 1));
}

function bandsOf(runs: Run[]): Band[] {
  const bands: Band[] = [];
  for (const run of runs.toSorted((a, b) => a.box[1] - b.box[1])) {
    const band = bands.at(-1);
    if (band && run.box[1] < band.box[3] - 0.25 * run.size) {
      band.runs.push(run);
      band.box = union(band.box, run.box);
    } else bands.push({ runs: [run], box: run.box });
  }
  return bands;
}

function crosses({ runs }: Band, x: number): boolean {
  return runs.some(({ box }) => box[0] < x && box[2] > x);
}

function sides(runs: Run[], x: number): [Run[], Run[]] {
  return [runs.filter(({ box }) => box[0] < x), runs.filter(({ box }) => box[0] >= x)];
}

/** The line with most running text beside it. With text on one side only, the rows must not line up, as a table's do. */
function findGutter(bands: Band[]): number | undefined {
  const prose = bands.flatMap(({ runs }) => runs.filter(isProse));
  const edges = new Set(prose.flatMap(({ box }) => [Math.floor(box[0]) - 2, Math.ceil(box[2]) + 2]));
  let best: { x?: number; score: number } = { score: 0 };
  for (const x of edges) {
    const clear = bands.flatMap((band) => (crosses(band, x) ? [] : band.runs));
    const [left, right] = sides(clear, x);
    const lines = (side: Run[]) => side.filter(isProse).reduce((count, run) => count + (run.whole ? 3 : 1), 0);
    const [few, many] = lines(left) < lines(right) ? [left, right] : [right, left];
    const score = 4 * lines(few) + lines(many);
    if (score <= best.score || few.length < (lines(few) > 0 ? 1 : 3)) continue;
    const linesUp = (run: Run) =>
      many.some(({ box }) => onOneLine(box, run.box) && Math.abs(box[3] - run.box[3]) < 0.15 * run.size);
    const isBeside = (run: Run) => many.some(({ box }) => box[1] < run.box[3] && box[3] > run.box[1]);
    const isGutter =
      lines(few) >= 3 || (lines(many) >= 6 && few.filter(linesUp).length < 0.5 * few.filter(isBeside).length);
    if (isGutter) best = { x, score };
  }
  return best.x;
}
