/** The report's HTML. The `html` template escapes whatever is put into it. */
import { html, raw } from "hono/html";
import { openImage, readImageBytes, toDataUrl } from "../../documents/image.ts";
import { readPages } from "../../documents/pages.ts";
import { InputError } from "../../errors.ts";
import { sum } from "../../numbers.ts";
import { percent, type Reporting } from "../../progress.ts";
import { chartsOf, colourOf, secondsOf } from "./charts.ts";
import type { Accuracy, Evaluation, Prediction, Run } from "./runs.ts";

type Options = Reporting & { misses: number; password?: string };

const style = `
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2430; max-width: 1180px; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #d8dde5 }
table { border-collapse: collapse }
th, td { padding: .25rem 1.5rem .25rem 0; text-align: left; vertical-align: top; overflow-wrap: anywhere }
tr + tr { border-top: 1px solid #eceff3 }
small { color: #596579 }
figure { margin: 0 } figcaption { font-weight: 600 }
.charts { display: flex; flex-wrap: wrap; gap: 1.5rem }
.miss { display: grid; grid-template-columns: 1.3fr 1fr 1fr; gap: 1.5rem; margin-bottom: 2rem }
.miss img { max-width: 100%; max-height: 640px; border: 1px solid #d8dde5 }
pre { white-space: pre-wrap; overflow-wrap: anywhere; background: #f5f6f8; padding: .75rem; margin: 0; font-size: 13px }`;

export async function documentOf(runs: Run[], options: Options): Promise<string> {
  const evaluations = runs.flatMap((run) => run.evaluations);
  const misses = [];
  for (const evaluation of evaluations) misses.push(await missesOf(evaluation, options));
  return html`<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>dochop report</title><style>${raw(style)}</style>
<h1>Training report</h1>
${overviewOf(runs)}${chartsOf(runs)}${evaluations.length > 0 && kindsOf(evaluations)}${misses}</html>`;
}

function table(head: unknown[], rows: unknown[][]) {
  const body = rows.map(
    ([name, ...cells]) => html`<tr><th>${name}</th>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>`,
  );
  return html`<table><tr><td></td>${head.map((cell) => html`<th>${cell}</th>`)}</tr>${body}</table>`;
}

/** Of the settings, the main ones, and those in which the runs differ. */
function overviewOf(runs: Run[]) {
  const show = (value: unknown) => (typeof value === "string" ? value : (JSON.stringify(value) ?? ""));
  const settings = [...new Set(runs.flatMap((run) => Object.keys(run.settings)))]
    .filter((key) => !["out", "examples", "weights", "startingAdapter", "phases"].includes(key))
    .map((key) => [key, ...runs.map((run) => show(run.settings[key]))])
    .filter(([key = "", ...values]) => ["model", "stage", "device"].includes(key) || new Set(values).size > 1);
  const results: Record<string, (run: Run) => unknown> = {
    steps: ({ lines }) => lines.length,
    "minutes in steps": ({ lines }) => (sum(lines.map(secondsOf)) / 60).toFixed(1),
    "last held-out accuracy": ({ checks }) => checks.slice(-1).map(({ accuracy }) => percent(accuracy)),
  };
  return table(
    runs.map(({ name }, run) => html`<span style="color: ${colourOf(run)}">■</span> ${name}`),
    [...settings, ...Object.entries(results).map(([name, of]) => [name, ...runs.map(of)])],
  );
}

function kindsOf(evaluations: Evaluation[]) {
  const cell = (each?: Accuracy) =>
    each && html`${percent(each.accuracy)} <small>of ${each.count}; ${each.interval.map(percent).join(" to ")}</small>`;
  const kinds = [...new Set(evaluations.flatMap(({ byKind }) => Object.keys(byKind)))].sort();
  const ofKind = ({ byKind }: Evaluation, kind: string) => (Object.hasOwn(byKind, kind) ? byKind[kind] : undefined);
  const rows = kinds.map((kind) => [kind, ...evaluations.map((each) => cell(ofKind(each, kind)))]);
  return html`<h2>Accuracy by kind</h2><p>With 95% intervals.</p>
${table(
  evaluations.map(({ name }) => name),
  [["all", ...evaluations.map(cell)], ...rows],
)}`;
}

async function missesOf({ name, predictions }: Evaluation, { misses, password, signal, onProgress }: Options) {
  const all = predictions.filter(({ correct }) => !correct).sort((a, b) => b.confidence - a.confidence);
  const chosen = all.slice(0, misses);
  const shown = [];
  for (const each of chosen) {
    signal?.throwIfAborted();
    onProgress?.({ task: "drawing pages", done: shown.length, total: chosen.length });
    shown.push(html`<h3>${each.key} <small>${each.id}: ${each.miss}, at confidence ${each.confidence.toFixed(2)}</small></h3>
<div class="miss"><figure>${await pictureOf(each, password)}</figure>
<figure><figcaption>The model</figcaption><pre>${each.completion}</pre><small>${each.fault}</small></figure>
<figure><figcaption>The label</figcaption><pre>${each.label}</pre></figure></div>`);
  }
  return html`<h2>Misses in ${name}</h2><p>${shown.length} of ${all.length}, the most confident first.</p>${shown}`;
}

/** The example's first page. */
async function pictureOf({ images: [file = ""], page = 1 }: Prediction, password?: string) {
  try {
    for await (const { image } of readPages(file, { only: page, password })) {
      const small = openImage(await readImageBytes(image)).resize(900, 900, {
        fit: "inside",
        withoutEnlargement: true,
      });
      return html`<img alt="Page ${page}" src="${await toDataUrl(small)}">`;
    }
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return html`<small>The page cannot be shown: ${error.message}</small>`;
  }
}
