/**
 * `npm run experiment [-- ROW...] [--table NAME] [--model ID] [--out DIR]`: trains and tests each row of a table.
 * The same command resumes. docs/results.md has the method.
 */
import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { parse as parseYaml } from "yaml";
import { z } from "zod";
import type { Accuracy, Analysis } from "#lib/derive/analysis.js";
import { evaluateOn } from "#lib/derive/evaluate.js";
import { withPages } from "#lib/derive/pages.js";
import { deriveSettings } from "#lib/derive/settings.js";
import { loadModel, type Model, type Progress, train } from "#lib/index.js";
import { withConfig } from "#lib/train/config.js";
import { evaluateUntuned, trainStandard } from "./baselines.ts";
import { prepareData } from "./data.ts";

const Row = z.strictObject({
  name: z.string(),
  method: z.enum(["untuned", "ocr", "standard", "structured"]).default("structured"),
  config: z.string(),
  /** They override the config's. */
  settings: z.record(z.string(), z.unknown()).default({}),
  /** The pool of real and synthetic examples, the receipts' training split, or that less a slice to test on. */
  data: z.enum(["pool", "receipts", "validation"]).default("pool"),
  /** An earlier row that is this one's cold start, so that it is trained once. */
  coldStart: z.string().optional(),
  /** An earlier row whose adapter this one shares. */
  run: z.string().optional(),
  /** Scored as `extract` would answer. Otherwise the model does its own arithmetic, and any right answer counts. */
  checked: z.boolean().default(false),
});
type Row = z.infer<typeof Row>;

const { values: flags, positionals: names } = parseArgs({
  allowPositionals: true,
  options: {
    table: { type: "string", default: "table-2" },
    model: { type: "string" },
    out: { type: "string", default: "runs/experiment" },
  },
});
const all = z
  .array(Row)
  .parse(parseYaml(await readFile(`bench/experiment/${flags.table}.yaml`, "utf8"), { merge: true }));
const unknown = names.find((name) => !all.some((row) => row.name === name));
if (unknown) throw new Error(`There is no row "${unknown}". The rows are ${all.map(({ name }) => name).join(", ")}.`);

await mkdir(flags.out, { recursive: true });
const data = await prepareData(flags.out);
const resultFile = ({ name }: Row) => join(flags.out, `${name}.json`);
const onProgress = (progress: Progress) => "note" in progress && console.error(progress.note);

/** Returns its adapter. A run that has finished returns at once. */
async function trainRow({
  name,
  method,
  config,
  settings,
  coldStart,
  run = name,
  ...row
}: Row): Promise<string | undefined> {
  if (method === "untuned" || method === "ocr") return undefined;
  const start = all.find((each) => each.name === coldStart);
  const adapter = start && (await trainRow(start));
  const options = {
    config,
    ...settings,
    adapter,
    model: flags.model,
    data: data[row.data].train,
    out: join(flags.out, run),
  };
  return (await (method === "standard" ? trainStandard : train)({ ...options, onProgress })).adapter;
}

async function timed<T>(what: string, work: () => Promise<T>): Promise<T> {
  const start = performance.now();
  const result = await work();
  console.error(`${what}: ${((performance.now() - start) / 60_000).toFixed(1)} min`);
  return result;
}

const rows = all.filter(({ name }) => names.length === 0 || names.includes(name));
const waiting = [];
for (const row of rows.filter((each) => !existsSync(resultFile(each))))
  waiting.push({ row, adapter: await timed(`Training ${row.name}`, () => trainRow(row)) });

// Rows with the same base share one loaded model, whose tower then sees each test page once.
let loaded: { key: string; model: Model } | undefined;
for (const { row, adapter } of waiting) {
  const { model: id, maxPixels } = deriveSettings.parse(await withConfig({ config: row.config, ...row.settings }));
  const base = { model: flags.model ?? id, maxPixels };
  if (loaded?.key !== JSON.stringify(base)) {
    await loaded?.model[Symbol.asyncDispose]();
    loaded = { key: JSON.stringify(base), model: await loadModel(base) };
  }
  const { model } = loaded;
  await using own = adapter === undefined ? undefined : await model.loadAdapter(adapter);
  model.adapter = own;
  const examples = await withPages(data[row.data].test, {});
  const asking = { samples: 1, maxTokens: 1024, plain: !row.checked, lenient: !row.checked };
  const result = await timed<Analysis>(`Testing ${row.name}`, () =>
    own ? evaluateOn(model, examples, asking) : evaluateUntuned(model, examples, row.method === "ocr"),
  );
  await writeFile(resultFile(row), JSON.stringify(result));
}
await loaded?.model[Symbol.asyncDispose]();

function cell(measured?: Accuracy): string {
  if (!measured) return "";
  const [value, low, high] = [measured.accuracy, ...measured.interval].map((share) => (100 * share).toFixed(1));
  return `${value} (${low} to ${high})`;
}

console.log("| Row | Real | Synthetic | All |\n| --- | --- | --- | --- |");
for (const row of rows) {
  const result: Analysis = JSON.parse(await readFile(resultFile(row), "utf8"));
  console.log(`| ${[row.name, ...[result.bySource.real, result.bySource.synthetic, result].map(cell)].join(" | ")} |`);
}
