/** A chart for each measure of each stage, with a line for each run. */
import * as Plot from "@observablehq/plot";
import { html, raw } from "hono/html";
import { parseHTML } from "linkedom";
import { mean, sum } from "../../numbers.ts";
import type { Line, Run } from "./runs.ts";

interface Point {
  step: number;
  value: number;
  /** Its place among the runs. */
  run: number;
}

/** Okabe and Ito's, which colour-blind readers can tell apart. */
const colours = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555"];
const mostPoints = 150;

export const colourOf = (run: number) => colours[run % colours.length];
export const secondsOf = ({ seconds }: Line) => sum(Object.values(seconds));

function measuresOf(line: Line): [title: string, value: number | null | undefined][] {
  const gibibytes = (bytes?: number | null) => bytes && bytes / 2 ** 30;
  return [
    ["Reward", line.reward],
    ...Object.entries(line.rewardParts ?? {}).map(([part, value]): [string, number] => [`Reward: ${part}`, value]),
    ["Loss", line.loss],
    ["Margin", line.margin],
    ["Tokens in a sample", line.length],
    ["Seconds a step", secondsOf(line)],
    ["Tokens a second", line.tokens / secondsOf(line)],
    ["Tensors' peak, GiB", gibibytes(line.tensorBytes)],
    ["Process's peak, GiB", gibibytes(line.peakBytes)],
  ];
}

export function chartsOf(runs: Run[]) {
  const all = runs.flatMap(({ lines, checks }, run) => [
    ...checks.map(({ stage, step, accuracy }) => ({
      stage,
      step,
      run,
      title: "Held-out accuracy, %",
      value: 100 * accuracy,
    })),
    ...lines.flatMap((line) =>
      measuresOf(line).map(([title, value]) => ({
        stage: line.stage,
        step: line.step,
        run,
        title,
        value: value ?? Number.NaN,
      })),
    ),
  ]);
  const stages = Map.groupBy(
    all.filter(({ value }) => Number.isFinite(value)),
    ({ stage }) => stage,
  );
  return [...stages].map(([stage, points]) => {
    const figures = [...Map.groupBy(points, ({ title }) => title)].map(
      ([title, some]) => html`<figure><figcaption>${title}</figcaption>${raw(chartOf(some))}</figure>`,
    );
    return html`<h2>${stage.toUpperCase()}</h2><div class="charts">${figures}</div>`;
  });
}

/** Only numbers go into the SVG, so it needs no escaping. */
function chartOf(all: Point[]): string {
  const points = [...Map.groupBy(all, ({ run }) => String(run)).values()].flatMap(thinned);
  const place = { x: "step", y: "value", z: "run" };
  const colour = ({ run }: Point) => colourOf(run);
  const chart = Plot.plot({
    document: parseHTML("<html></html>").document,
    width: 360,
    height: 200,
    marginLeft: 48,
    marginTop: 10,
    x: { label: "step", labelArrow: "none", ticks: 6, tickFormat: (step) => (Number.isInteger(step) ? step : "") },
    y: { label: null, grid: true, ticks: 5, zero: true, nice: true },
    marks: [
      Plot.line(points, { ...place, stroke: colour }),
      points.length < 30 ? Plot.dot(points, { ...place, fill: colour, r: 2.5 }) : null,
    ],
  });
  return chart.outerHTML;
}

/** A long run's neighbouring steps are averaged. */
function thinned(points: Point[]): Point[] {
  const width = Math.ceil(points.length / mostPoints);
  return Array.from({ length: Math.ceil(points.length / width) }, (_, bin) => {
    const some = points.slice(bin * width, (bin + 1) * width);
    return { ...(some.at(-1) as Point), value: mean(some.map(({ value }) => value)) };
  });
}
