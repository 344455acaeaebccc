/** Resident memory over long jobs, and what it costs to refuse a file that is past a limit. */
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PDFDocument } from "@napi-rs/canvas";
import sharp from "sharp";
import { extract, type Progress, synth, train } from "#lib/index.js";
import { limits } from "#lib/limits.js";

/** So small that a leak would stand out. */
const model = "test/fixtures/models/qwen3.5";

function scratch() {
  const path = mkdtempSync(join(tmpdir(), "dochop-bench-"));
  return { path, [Symbol.dispose]: () => rmSync(path, { recursive: true }) };
}

function pdfOf(pages: number): Buffer {
  const document = new PDFDocument();
  for (let page = 0; page < pages; page++) {
    document.beginPage(200, 200).fillRect(page % 50, Math.floor(page / 50), 140, 140);
    document.endPage();
  }
  return document.close();
}

/** Notes the memory after each fifth of a task. */
function meter(task: string, unit: string) {
  const sizes: string[] = [];
  return {
    onProgress(progress: Progress) {
      if ("task" in progress && progress.task === task && progress.done >= (progress.total * (sizes.length + 1)) / 5)
        sizes.push((process.memoryUsage.rss() / 1e6).toFixed(0));
    },
    result: () => `MB after each ${unit}: ${sizes.join(", ")}`,
  };
}

export async function watchTraining(): Promise<string> {
  using folder = scratch();
  const { data } = await synth({ count: 8, simple: true, out: join(folder.path, "data") });
  const { onProgress, result } = meter("grpo", "100 GRPO steps");
  const sizes = { coldStartSteps: 1, steps: 500, promptsPerStep: 2, maxTokens: 16, maxPixels: 16_384, saveSeconds: 5 };
  const reward = (completion: string) => completion.length;
  await train({ stage: "grpo", model, data, reward, ...sizes, out: join(folder.path, "run"), onProgress });
  return result();
}

export async function watchExtraction(): Promise<string> {
  using folder = scratch();
  for (let file = 0; file < 2000; file++) {
    const mark = {
      input: { create: { width: 99, height: 99, channels: 3, background: "black" } },
      left: file % 50,
      top: Math.floor(file / 50),
    } as const;
    const paper = sharp({ create: { width: 600, height: 800, channels: 3, background: "white" } });
    await paper.composite([mark]).toFile(join(folder.path, `${file}.png`));
  }
  const { onProgress, result } = meter("extracting", "400 pages");
  const schema = [{ key: "total", description: "The total." }];
  await extract({
    files: folder.path,
    schema,
    model,
    maxPixels: 16_384,
    maxTokens: 16,
    ocr: "none",
    cache: false,
    onProgress,
  });
  return result();
}

/** Each is a whole `dochop parse` process. */
export async function timeRefusals(): Promise<string> {
  using folder = scratch();
  const side = Math.ceil(Math.sqrt(limits.pixels)) + 1;
  const files = {
    "bytes.pdf": "",
    "pages.pdf": pdfOf(limits.pages + 1),
    "pixels.png": await sharp({ create: { width: side, height: side, channels: 3, background: "white" } })
      .png()
      .toBuffer(),
  };
  // maxRSS would start from this process's own.
  const printPeak =
    'data:text/javascript,process.on("exit",()=>console.log(/VmHWM:.(.*) kB/.exec(process.getBuiltinModule("fs").readFileSync("/proc/self/status","utf8"))[1]))';
  const lines = Object.entries(files).map(([name, content]) => {
    const file = join(folder.path, name);
    writeFileSync(file, content);
    if (content === "") truncateSync(file, limits.documentBytes + 1);
    const start = performance.now();
    const { stdout, stderr } = spawnSync(process.execPath, ["--import", printPeak, "dist/cli/main.js", "parse", file], {
      encoding: "utf8",
    });
    const kilobytes = Number(stdout.trim().split("\n").at(-1));
    return `${((performance.now() - start) / 1000).toFixed(2)} s, ${(kilobytes / 1e3).toFixed(0)} MB: ${stderr.trim()}`;
  });
  return lines.join("\n");
}
