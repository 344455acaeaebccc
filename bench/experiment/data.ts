/** The experiment's training pool and its test sets: real receipts, and synthetic pages. */
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { LabelledColumns } from "#lib/derive/columns/derived.js";
import { pageOf } from "#lib/derive/columns/discover.js";
import { type Example, readExamples } from "#lib/derive/examples.js";
import { Random } from "#lib/derive/synth/random.js";
import { absent } from "#lib/derive/trace.js";
import { synth } from "#lib/index.js";
import { toJsonLines } from "#lib/json-lines.js";
import { dataFile } from "../inputs.ts";

/** A third of the pages are the test split's, with about five fields each. */
const synthetic = { count: 150, seed: 1000, tested: 200 };

export async function prepareData(folder: string) {
  const receipts = dataFile("receipts/pairs.jsonl");
  const { data: drawn } = await synth({ count: synthetic.count, seed: synthetic.seed, out: join(folder, "synthetic") });
  const read = (split: string) => Promise.all([readExamples(receipts, { split }), readExamples(drawn, { split })]);

  // Real and synthetic alternate, so that the first examples, however many, are half of each.
  const [real = [], invented = []] = (await read("train")).map((examples) =>
    new Random("pool").spread(examples, ({ images }) => `${images}`),
  );
  const pairs = real.slice(0, 100).flatMap((example, index) => [example, invented[index] ?? []].flat());
  const pool = join(folder, "pool.jsonl");
  await writeFile(pool, toJsonLines(pairs.map(lineOf)));

  const [realTest, syntheticTest] = await read("test");
  const test = [...realTest, ...syntheticTest.slice(0, synthetic.tested)];
  return { pool: { train: pool, test }, receipts: { train: receipts, test }, validation: await holdOut(real, folder) };
}

/** From the training split: the receipts whose whole column no label gives, and every fourth of the others. */
async function holdOut(examples: Example[], folder: string) {
  const pagesOf = (some: Example[]) => [...new Set(some.map(pageOf))].sort();
  const { known, unknown } = new LabelledColumns(examples).labelled();
  const held = new Set([...pagesOf(unknown), ...pagesOf(known).filter((_, index) => index % 4 === 1)]);
  const train = join(folder, "validation-train.jsonl");
  await writeFile(train, toJsonLines(examples.filter((each) => !held.has(pageOf(each))).map(lineOf)));
  return { train, test: examples.filter((each) => held.has(pageOf(each))) };
}

function lineOf({ id, images, field, plan, evidence, steps, answer, kind, synthetic }: Example) {
  return {
    id,
    image: images,
    field,
    plan,
    evidence,
    steps,
    answer: answer === absent ? null : answer,
    kind,
    synthetic,
  };
}
