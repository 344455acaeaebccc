/** Tesseract, on threads of its own. It and its models are fetched as pages need them. */
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import type { Worker as Thread } from "node:worker_threads";
import pLimit from "p-limit";
import type { Line, Worker } from "tesseract.js";
import { EngineError } from "../../errors.ts";
import { Busy } from "../../thread.ts";
import type { Turn, Word } from "../geometry.ts";
import { fetchPackage } from "../packages.ts";

/** In pixels, with a confidence from 0 to 1. */
export type ReadWord = Word & { confidence: number };

interface Reader {
  worker: Worker;
  busy: Busy;
  retirement?: NodeJS.Timeout;
}

export const pagesAtOnce = Math.min(8, availableParallelism());
const limit = pLimit(pagesAtOnce);
const idle = new Map<string, Set<Reader>>();
/** Each thread holds about 150 MB. */
const idleMs = 10_000;
const fetching = pLimit(1);

/** `model` is one of Tesseract's language codes. */
export function recognize(png: Buffer, model: string, layout: "page" | "block"): Promise<ReadWord[]> {
  return withReader(model, async (worker) => {
    const options = { tessedit_pageseg_mode: layout === "page" ? "3" : "6" };
    const { data } = await worker.recognize(png, options as object, { text: false, blocks: true });
    const lines = (data.blocks ?? []).flatMap(({ paragraphs }) => paragraphs.flatMap(({ lines }) => lines));
    return lines.flatMap(wordsOf).filter(({ text }) => text !== "");
  });
}

/** The turn that would make a page upright, and its script. A page with too little text gives neither. */
export function survey(png: Buffer): Promise<{ turn: Turn; script?: string }> {
  return withReader("osd", async (worker) => {
    const { orientation_degrees, script } = (await worker.detect(png)).data;
    return { turn: ((orientation_degrees ?? 0) / 90) as Turn, script: script ?? undefined };
  });
}

/** A word's box takes its height from the line, so that words without tall letters are as high as the others. */
function wordsOf({ words, baseline, rowAttributes }: Line): ReadWord[] {
  const [run, rise] = [baseline.x1 - baseline.x0, baseline.y1 - baseline.y0];
  const size = rowAttributes.rowHeight;
  return words.map(({ text, confidence, bbox: { x0, y0, x1, y1 } }) => {
    const word = { text: text.replace(/\p{Cf}/gu, "").trim(), confidence: confidence / 100, size };
    if (Math.abs(rise) >= Math.abs(run)) return { ...word, box: [x0, y0, x1, y1], sideways: true };
    const y = baseline.y0 + (((x0 + x1) / 2 - baseline.x0) * rise) / run;
    return { ...word, box: [x0, y - 0.8 * size, x1, y + 0.2 * size] };
  });
}

function withReader<T>(model: string, work: (worker: Worker) => Promise<T>): Promise<T> {
  return limit(async () => {
    const readers = idle.getOrInsert(model, new Set());
    const [reader = await start(model)] = readers;
    readers.delete(reader);
    clearTimeout(reader.retirement);
    const result = await reader.busy
      .during(() => work(reader.worker))
      .catch(async (error) => {
        await reader.worker.terminate();
        throw new EngineError(`Tesseract failed: ${error}`);
      });
    readers.add(reader);
    reader.retirement = setTimeout(() => readers.delete(reader) && reader.worker.terminate(), idleMs).unref();
    return result;
  });
}

async function start(model: string): Promise<Reader> {
  const library = await fetching(() => fetchPackage("tesseract.js", "7.0.0"));
  const { createWorker, OEM }: typeof import("tesseract.js") = createRequire(import.meta.url)(library);
  const folder = await fetching(() => fetchPackage(`@tesseract.js-data/${model}`, "1.0.0"));
  // Only the older engine finds orientation. Without `langPath` it would download from a CDN, and cache into the working folder.
  const [engine, version] = model === "osd" ? [OEM.TESSERACT_ONLY, "4.0.0"] : [OEM.LSTM_ONLY, "4.0.0_best_int"];
  const worker = await new Promise<Worker>((resolve, reject) => {
    const errorHandler = (error: unknown) => reject(new EngineError(`Tesseract cannot load ${folder}: ${error}`));
    const options = { langPath: join(folder, version), cacheMethod: "none", errorHandler };
    createWorker(model, engine, options, "debug_file /dev/null").then(resolve, errorHandler);
  });
  return { worker, busy: new Busy((worker as Worker & { worker: Thread }).worker) };
}
