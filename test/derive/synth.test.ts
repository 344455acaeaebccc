/** The synthetic data set: valid, repeatable, and safe to write anywhere. */
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { readExamples } from "../../lib/derive/examples.ts";
import { scoreCompletion } from "../../lib/derive/rewards.ts";
import { synth } from "../../lib/derive/synth/index.ts";
import { Random } from "../../lib/derive/synth/random.ts";
import { rewordDescription, rewordPage } from "../../lib/derive/synth/reword.ts";
import { inventSimple } from "../../lib/derive/synth/simple.ts";
import { inventVaried, wordsOn } from "../../lib/derive/synth/varied.ts";
import { renderTrace } from "../../lib/derive/trace.ts";
import { folderWith, seeded } from "./support.ts";

test("the examples load, earn the full reward, and are split by page", async () => {
  const result = await synth({ count: 3, simple: true, out: await folderWith() });
  expect(result).toMatchObject({ pages: 3, examples: 12 });
  const examples = await readExamples(result.data);
  expect(examples.map((example) => scoreCompletion(example, renderTrace(example)).reward)).toEqual(Array(12).fill(4.5));
  expect(examples.map(({ synthetic }) => synthetic)).toEqual(Array(12).fill(true));
  const splitOfPage = new Set(examples.map(({ images, split }) => `${images[0]?.slice(-8)} ${split}`));
  expect([...splitOfPage]).toEqual(["0001.png train", "0002.png test", "0003.png train"]);
});

test("evidence is printed on the page, and a derived answer is not", () => {
  for (let seed = 0; seed < 100; seed++) {
    const { page, labels } = inventSimple(new Random(String(seed)));
    const words = page.sections.flat(2).join(" ").split(/ +/);
    for (const { evidence, steps, answer } of labels) {
      expect(words).toEqual(expect.arrayContaining(evidence));
      expect(words.map(Number).includes(Number(answer))).toBe(steps.length === 0);
    }
  }
});

test("varied examples load, and earn the full reward", async () => {
  const examples = await readExamples((await synth({ count: 12, out: await folderWith() })).data);
  expect(new Set(examples.map((example) => scoreCompletion(example, renderTrace(example)).reward))).toEqual(
    new Set([4.5]),
  );
  expect(examples.every(({ synthetic, kind }) => synthetic && kind)).toBe(true);
});

test("a varied page prints its evidence, and asks for each key once", async () => {
  const property = (seed, heldOut) => {
    const { page, labels } = inventVaried(new Random(String(seed)), heldOut);
    const evidence = labels.flatMap((label) => label.evidence).flatMap((piece) => piece.split(/ \| | /));
    expect(wordsOn(page)).toEqual(expect.arrayContaining(evidence));
    expect(new Set(labels.map(({ field }) => field.key)).size).toBe(labels.length);
  };
  await fc.assert(fc.property(fc.nat(), fc.boolean(), property), seeded);
});

test("both splits have every kind of field and long sums, and they share no description", () => {
  const [train, test] = [false, true].map((heldOut) =>
    Array.from({ length: 250 }, (_, seed) => inventVaried(new Random(String(seed)), heldOut).labels).flat(),
  );
  for (const labels of [train, test]) {
    expect(new Set(labels.map(({ kind }) => kind)).size).toBe(13);
    expect(Math.max(...labels.map(({ steps }) => steps.length))).toBeGreaterThan(20);
  }
  const taught = new Set(train.map(({ field }) => field.description));
  expect(test.filter(({ field }) => taught.has(field.description))).toEqual([]);
});

test("a page depends on the seed, and not on the count", async () => {
  const firstPage = async (seed: number, count: number) => {
    const { data } = await synth({ count, seed, out: await folderWith() });
    const [example] = await readExamples(data);
    return (await readFile(example?.images[0] as string)).toString("base64");
  };
  expect(await firstPage(1, 1)).toBe(await firstPage(1, 2));
  expect(await firstPage(1, 1)).not.toBe(await firstPage(2, 1));
});

test("the same call finishes an aborted run, and can be repeated", async () => {
  const options = { count: 2, out: await folderWith() };
  const controller = new AbortController();
  const aborted = synth({ ...options, signal: controller.signal, onProgress: () => controller.abort() });
  await expect(aborted).rejects.toMatchObject({ name: "AbortError" });
  expect(await readdir(options.out)).toEqual(["images"]);
  expect(await synth(options)).toEqual(await synth(options));
  await expect(synth({ ...options, count: 1 })).rejects.toThrow("already holds other data");
});

test("a folder with other data is left as it was", async () => {
  const out = await folderWith({ "pairs.jsonl": "mine" });
  await expect(synth({ count: 2, out })).rejects.toThrow("already holds other data");
  expect(await readdir(out)).toEqual(["pairs.jsonl"]);
  expect(await readFile(join(out, "pairs.jsonl"), "utf8")).toBe("mine");
});

test.each([0, 1.5, Number.NaN])("a count of %d is refused", async (count) => {
  await expect(synth({ count, out: await folderWith() })).rejects.toThrow("synth: count: ");
});

test("rewording a training page never gives a wording of the test split, and changes no value", () => {
  const pages = (heldOut) => Array.from({ length: 250 }, (_, seed) => inventVaried(new Random(String(seed)), heldOut));
  const tested = new Set(pages(true).flatMap(({ labels }) => labels.map(({ field }) => field.description)));
  const random = new Random("reword");
  const numbersOn = (page) =>
    wordsOn(page)
      .filter((word) => /\d/.test(word))
      .sort();
  for (const { page, labels } of pages(false)) {
    expect(
      labels.map(({ field }) => rewordDescription(field.description, random)).filter((each) => tested.has(each)),
    ).toEqual([]);
    expect(numbersOn(rewordPage(page, random))).toEqual(numbersOn(page));
  }
});
