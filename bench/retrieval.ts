/** `npm run retrieval`: the share of evidence pages in the top 5, beside plain BM25, and what indexing a long manual takes. */
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { z } from "zod";
import { parse, search } from "#lib/index.js";
import { readJsonLines } from "#lib/json-lines.js";
import { sum } from "#lib/numbers.js";
import { bm25, textOfTerms } from "#lib/search/bm25.js";
import { dataFile } from "./inputs.ts";

const Question = z.object({ pdf: z.string(), question: z.string(), evidence_pages: z.array(z.int()) });
const all = await readJsonLines(dataFile("longdocs/questions.jsonl"), (value) => Question.parse(value));
const questions = all.filter(({ evidence_pages }) => evidence_pages.length > 0);

async function plain(file: string, question: string): Promise<number[]> {
  const wordsOf = (text: string) => text.toLowerCase().match(/\w+/g) ?? [];
  const scores = bm25(
    (await parse(file)).map(({ text }) => textOfTerms(wordsOf(text))),
    wordsOf(question),
  );
  return [...scores.entries()]
    .sort((a, b) => b[1] - a[1])
    .slice(0, 5)
    .map(([place]) => place + 1);
}

const ours = async (file: string, question: string) => (await search(file, question)).map(({ page }) => page);
for (const [name, rank] of Object.entries({ "Plain BM25": plain, dochop: ours })) {
  const found: [number, number][] = [];
  for (const { pdf, question, evidence_pages } of questions) {
    const top = await rank(dataFile(`longdocs/${pdf}`), question);
    found.push([evidence_pages.filter((page) => top.includes(page)).length, evidence_pages.length]);
  }
  const mean = sum(found.map(([hits, count]) => hits / count)) / found.length;
  const pooled = `${sum(found.map(([hits]) => hits))} of ${sum(found.map(([, count]) => count))} pages`;
  console.log(`${name}: ${(100 * mean).toFixed(1)}% a question, over ${found.length} questions; ${pooled}`);
}

const cache = mkdtempSync(join(tmpdir(), "dochop-"));
const manual = dataFile("longdocs/mmdetection-readthedocs-io-en-v2.18.0.pdf");
for (const name of ["First search of 468 pages", "Repeat search"]) {
  const start = performance.now();
  const report = 'data:text/javascript,process.on("exit", () => console.log(process.resourceUsage().maxRSS))';
  const args = ["--import", report, "dist/cli/main.js", "search", manual, "how to train on a custom dataset"];
  const output = execFileSync(process.execPath, args, {
    env: { ...process.env, XDG_CACHE_HOME: cache },
    encoding: "utf8",
  });
  const megabytes = Number(output.trim().split("\n").at(-1)) / 1024;
  console.log(`${name}: ${((performance.now() - start) / 1000).toFixed(2)} s, ${megabytes.toFixed(0)} MB`);
}
rmSync(cache, { recursive: true });
