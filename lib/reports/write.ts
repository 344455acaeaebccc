/** `synth --kind long`: seeded reports as PDFs, with questions whose answers and evidence are known by construction. */
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { SynthResult } from "../derive/synth/index.ts";
import { Random } from "../derive/synth/random.ts";
import { Document } from "../documents/document.ts";
import { toJsonLines } from "../json-lines.ts";
import type { Reporting } from "../progress.ts";
import { occupied, writeOnce } from "../write-once.ts";
import { drawReport, firstEntityPage } from "./draw.ts";
import { type Wording, wordings } from "./languages.ts";
import { factsIn } from "./reading.ts";
import { type Entity, inventReport, type Puzzle } from "./report.ts";

export async function writeReports(
  { count, out, seed }: { count: number; out: string; seed: number },
  { signal, onProgress }: Reporting,
): Promise<SynthResult> {
  const data = resolve(out, "questions.jsonl");
  const languages = Object.entries(wordings);
  const questions: object[] = [];
  let pages = 0;

  for (let number = 1; number <= count; number++) {
    signal?.throwIfAborted();
    const random = new Random(`${seed}/long/${number}`);
    const [language, wording] = languages[(number - 1) % languages.length] as [string, Wording];
    const { entities, puzzles } = inventReport(random, wording);
    const name = `report-${seed}-${String(number).padStart(4, "0")}`;
    const [pdf, bytes] = [`pdfs/${name}.pdf`, drawReport(entities, wording, random)];
    // The questions are written last, so a report that is missing beside them belongs to some other data set.
    if (existsSync(data) && !existsSync(resolve(out, pdf))) throw occupied(data);
    await writeOnce(resolve(out, pdf), bytes);

    await using document = await Document.open(bytes, { cache: false, ocr: "none" });
    for (const [place, { facts, ...puzzle }] of puzzles.entries()) {
      const evidence = await evidenceOf(facts, entities, document, wording);
      const split = number % 3 === 2 ? "test" : "train";
      questions.push({ id: `${name}-${place + 1}`, pdf, ...puzzle, ...evidence, language, split });
    }
    pages += document.pageCount;
    onProgress?.({ task: "drawing", done: number, total: count });
  }
  await writeOnce(data, Buffer.from(toJsonLines(questions)));
  return { data, pages, examples: questions.length };
}

/** Elements get their ids from the parser, so each fact is looked up in the parsed page. */
async function evidenceOf(facts: Puzzle["facts"], entities: Entity[], document: Document, wording: Wording) {
  const pages = facts.map(([entity]) => firstEntityPage + entities.indexOf(entity));
  const elements = facts.map(async ([{ label }, property], place) => {
    const found = (await document.page(pages[place] as number)).elements.find(({ text }) =>
      factsIn(text, wording).some((fact) => fact.subject === label && fact.property === property),
    );
    if (!found) throw new Error(`The ${property} of ${label} cannot be read back from its page.`);
    return found.id;
  });
  return { evidence_pages: pages, evidence_elements: await Promise.all(elements) };
}
