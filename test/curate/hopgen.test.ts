/** `hopgen`, with a scripted model behind an endpoint and with a tiny random one. */
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Random } from "../../lib/derive/synth/random.ts";
import { withoutDuplicates } from "../../lib/hopgen/candidates.ts";
import { pathsOf } from "../../lib/hopgen/paths.ts";
import { evaluateQuestions, hopgen, parse } from "../../lib/index.ts";
import { complete, mockEndpoint } from "../agent/mock-endpoint.ts";
import { folderWith, seeded } from "../derive/support.ts";
import { report } from "../documents/support.ts";
import { temporaryFolder } from "../models/helpers.ts";
import { filesIn, linesOf, reports, roomy, textOf } from "./support.ts";

/** Of a path's three questions, one is good, one cites what does not exist, and one needs only a page. */
function replyTo(prompt) {
  const firstIds = [...prompt.matchAll(/<page \d+>\n\[\w+ (\w+)\]/g)].map(([, id]) => id);
  if (prompt.includes("Describe this page")) return `Summary: ${/\]\n(.*)/.exec(prompt)?.[1]}`;
  if (prompt.includes("Which domain")) return "Business and finance.";
  if (prompt.includes("A shared topic")) return "**Yes:** one names the other";
  if (prompt.includes("The pages are linked")) return `${firstIds}, p99e9`;
  if (prompt.includes("criterion"))
    return `correctness: 1\nsufficiency: 0.5\nnecessity: ${prompt.includes("Easy") ? 0.5 : 1}\nlanguage: 1`;
  if (!prompt.includes("Do not ask")) return `Question: Hard ${firstIds}?\nAnswer: 7\nEvidence: ${firstIds}`;
  return prompt.includes("again: Easy")
    ? "Question: False?\nAnswer: 1\nEvidence: p99e1"
    : "**Question:** Easy?\n**Answer:** 2";
}
const writer = (response, { messages }) => complete(response, replyTo(textOf(messages.at(-1))));

test("questions pass every stage, keep real references, and are split by document", async () => {
  const pdfs = join(dirname(await reports(2)), "pdfs");
  copyFileSync(join(pdfs, "report-0-0001.pdf"), join(pdfs, "same.pdf"));
  writeFileSync(join(pdfs, "damaged.pdf"), "%PDF-1.4 no more");
  const { options } = await mockEndpoint(writer);
  const result = await hopgen({
    ...options,
    files: pdfs,
    out: temporaryFolder(),
    pictures: false,
    paths: 4,
    testShare: 1,
  });
  const { stages } = result;
  expect(stages).toMatchObject({
    documents: 2,
    profiles: stages.pages,
    paths: 8,
    tries: 24,
    candidates: 16,
    passed: 8,
  });
  expect(stages.pairs).toBeLessThanOrEqual(3 * stages.pages);
  expect(result).toMatchObject({
    byLanguage: { en: 4, id: 4 },
    byDomain: { "Business and finance": 8 },
    bySplit: { test: 8 },
  });
  expect(result.errors).toEqual([expect.stringContaining("damaged.pdf")]);

  const questions = linesOf(result.data);
  for (const { pdf, evidence_pages, evidence_elements, labels } of questions) {
    const pages = (await parse(join(dirname(result.data), pdf))).filter(({ page }) => evidence_pages.includes(page));
    expect(pages.flatMap(({ elements }) => elements.map(({ id }) => id))).toEqual(
      expect.arrayContaining(evidence_elements),
    );
    expect([pages.length > 1, labels]).toEqual([true, "model-labelled"]);
  }
  const answering = (await mockEndpoint("7")).options;
  expect(await evaluateQuestions({ ...answering, data: result.data, method: "text" })).toMatchObject({
    count: 8,
    accuracy: 1,
  });
});

test("the command, killed and run again, writes the files of an unbroken run", async () => {
  const pdfs = join(dirname(await reports()), "pdfs");
  let child: ChildProcess;
  const { options, requests } = await mockEndpoint(...Array(30).fill(writer), () => child.kill("SIGKILL"), writer);
  const run = async (out, ...more) => {
    const flags = [
      "--endpoint",
      options.endpoint,
      "--model",
      options.model,
      "--no-pictures",
      "--paths",
      "3",
      "--out",
      out,
    ];
    child = spawn(process.execPath, ["dist/cli/main.js", "hopgen", pdfs, ...flags, ...more]);
    return (await once(child, "exit"))[0];
  };
  const [broken, unbroken] = [temporaryFolder(), temporaryFolder()];
  expect([await run(broken), await run(broken)]).toEqual([null, 0]);
  const paid = requests.length;
  expect(await run(unbroken, "--no-cache")).toBe(0);
  expect(paid - (requests.length - paid)).toBeLessThanOrEqual(4);
  expect(filesIn(broken)).toEqual(filesIn(unbroken));
  expect(linesOf(join(broken, "questions.jsonl")).length).toBe(3);
});

test("a random local model gets through every stage that it does not refuse", async () => {
  const files = await folderWith({ "report.pdf": report() });
  const options = { files, model: roomy("qwen3-vl"), maxPixels: 8000, maxTokens: 8, out: temporaryFolder() };
  const { stages, byDomain } = await hopgen(options);
  expect(stages).toMatchObject({ pages: 3, profiles: 3 });
  expect(byDomain).not.toHaveProperty("unknown");
});

test("a path has two to four different pages, each joined to the last by an edge", async () => {
  const edge = fc.uniqueArray(fc.integer({ min: 1, max: 9 }), { minLength: 2, maxLength: 2 });
  await fc.assert(
    fc.property(fc.array(edge), fc.integer({ min: 1, max: 9 }), (pairs, most) => {
      const edges = pairs.map((pages) => ({ pages, relation: "", elements: pages.map((page) => `p${page}e1`) }));
      const paths = pathsOf(edges, most, new Random("paths"));
      expect(paths.length > 0).toBe(pairs.length > 0);
      expect(paths.length).toBeLessThanOrEqual(most);
      for (const { pages, elements } of paths) {
        expect([2, 3, 4]).toContain(new Set(pages).size);
        expect(elements.length).toBe(pages.length);
        for (const [place, page] of pages.slice(1).entries())
          expect(pairs.some((pair) => pair.includes(page) && pair.includes(pages[place]))).toBe(true);
      }
    }),
    seeded,
  );
});

test("of two that differ only in case and punctuation, the better stays", () => {
  const [worse, better, other] = [
    { question: "What is the total?", answer: "1,000", scores: { a: 0.5 } },
    { question: "what is the TOTAL", answer: "1000", scores: { a: 1 } },
    { question: "What is the total?", answer: "999", scores: { a: 0.5 } },
  ];
  expect(withoutDuplicates([worse, better, other])).toEqual([better, other]);
});
