/** Five fields from each of 20 receipts: `extract`, beside transformers and llama.cpp on the same adapter, merged. */
import { existsSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { cacheFolder } from "#lib/cache.js";
import { questionOf } from "#lib/derive/task.js";
import { parseTrace, renderPrompt } from "#lib/derive/trace.js";
import { readImageSize } from "#lib/documents/image.js";
import { exportMerged, extract, loadModel } from "#lib/index.js";
import { sum } from "#lib/numbers.js";
import { maxPixels, receipts } from "./inputs.ts";
import { keepMemory, python, runForJson } from "./job.ts";
import { prepareLlamaCpp } from "./llama-cpp.ts";
import { askLlamaServer } from "./llama-server.ts";

export interface Questions {
  pages: string[];
  prompts: string[];
  maxTokens: number;
}

/** Loading the model is not timed. */
export interface Answers {
  seconds: number;
  promptTokens: number;
  /** By page, then by prompt. */
  replies: string[][];
}

const keys = [
  "line_amount_range",
  "mean_line_amount",
  "sum_with_first_line_doubled",
  "sum_three_largest_lines",
  "sum_first_three_lines",
];
const [pageCount, maxTokens] = [Number(process.env.DOCHOP_BENCH_PAGES) || 20, 256];

export async function timeExtraction(adapter: string) {
  const examples = (await receipts(50)).flat();
  const fields = keys.flatMap((key) => examples.find(({ field }) => field.key === key)?.field ?? []);
  const pages = (await upright([...new Set(examples.flatMap(({ images }) => images))])).slice(0, pageCount);
  const questions = { pages, prompts: fields.map(renderPrompt), maxTokens };
  const merged = await mergeForPeers(adapter);

  await using model = await loadModel({ adapter, maxPixels, device: "cpu" });
  const timed = async (ocr: string) => {
    model.forgetPictures();
    const start = performance.now();
    const results = await extract({ model, files: pages, schema: fields, maxTokens, trim: false, ocr, cache: false });
    return { results, seconds: (performance.now() - start) / 1000 };
  };
  // The peers neither turn scans nor find the evidence on the page, so the like-for-like run has no OCR.
  const [{ results, seconds }, withOcr] = [await timed("none"), await timed("tesseract")];
  const prepared = pages.flatMap((page) =>
    fields.map((field) => model.prepare([questionOf({ images: [page], field })])),
  );
  const promptTokens = sum((await Promise.all(prepared)).map(({ tokens }) => tokens.length));

  const evidence = results.flatMap((result) => fields.map(({ key }) => `${result.fields?.[key]?.evidence}`));
  const peer = (name: string, { replies, ...answers }: Answers) => {
    const same = replies.flat().filter((reply, index) => `${parseTrace(reply).evidence}` === evidence[index]).length;
    return { name, ...answers, same };
  };
  const script = ["bench/peers/transformers_extract.py", merged, JSON.stringify(questions)];
  return [
    { name: "dochop", seconds, promptTokens, same: evidence.length },
    { name: "dochop, with OCR", seconds: withOcr.seconds, promptTokens, same: evidence.length },
    peer("llama-server", await askLlamaServer(merged, questions)),
    peer("transformers", runForJson(python, script, { env: keepMemory })),
  ];
}

/** For these, dochop's pixel budget gives the tiles of the peers' longest edge. */
async function upright(pages: string[]): Promise<string[]> {
  const sizes = await Promise.all(pages.map(readImageSize));
  return pages.filter((_, index) => sizes[index] && sizes[index].width < (2 / 3) * sizes[index].height);
}

async function mergeForPeers(adapter: string): Promise<string> {
  const out = cacheFolder("bench-merged");
  if (!existsSync(out)) await exportMerged({ adapter, out });
  const file = join(out, "preprocessor_config.json");
  await writeFile(file, JSON.stringify({ ...JSON.parse(await readFile(file, "utf8")), size: { longest_edge: 1536 } }));
  prepareLlamaCpp(out, out);
  return out;
}
