/** Reading files of examples and of completions, good and bad. */
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { readExamples } from "../../lib/derive/examples.ts";
import { score } from "../../lib/derive/score.ts";
import { InputError } from "../../lib/errors.ts";
import { toJsonLines } from "../../lib/json-lines.ts";
import { folderWith } from "./support.ts";

const good = {
  id: "a",
  image: "./page.png",
  field: { key: "total", description: "The sum." },
  evidence: ["19.00", "4.30"],
  steps: [{ op: "add", args: [19, 4.3], result: 23.3 }],
  answer: 23.3,
  split: "train",
};

async function fileOf(content: string | Buffer | object[]): Promise<string> {
  const text = Array.isArray(content) ? toJsonLines(content) : content;
  return join(await folderWith({ "pairs.jsonl": text, "page.png": "" }), "pairs.jsonl");
}

const expectedIn = (file: string, line: number) => ({
  id: "a",
  images: [join(dirname(file), "page.png")],
  field: good.field,
  plan: "total",
  evidence: ["19.00", "4.30"],
  steps: [{ op: "add", args: ["19.00", "4.30"], result: "23.30" }],
  answer: "23.30",
  split: "train",
  source: `${file}:${line}`,
});

test.each([
  ["a clean file", toJsonLines([good]), 1],
  ["a byte-order mark, CRLF and blank lines", `\ufeff\r\n \r\n${JSON.stringify(good)}\r\n\r\n`, 3],
  ["Windows separators", toJsonLines([{ ...good, image: ".\\page.png" }]), 1],
  ["a split in capitals", toJsonLines([{ ...good, split: "Train" }]), 1],
  ["a list of images", toJsonLines([{ ...good, image: ["page.png"], page: 1 }]), 1],
  ["a formula, with null for the steps", toJsonLines([{ ...good, steps: null, formula: "sum" }]), 1],
])("%s gives the example", async (_, content, line) => {
  const file = await fileOf(content);
  expect(await readExamples(file)).toMatchObject([expectedIn(file, line)]);
});

test("a split needs only its own images", async () => {
  const file = await fileOf([good, { ...good, id: "b", image: "gone.png", split: "test" }]);
  expect(await readExamples(file, { split: "train" })).toEqual([expectedIn(file, 1)]);
  await expect(readExamples(file, { split: "val" })).rejects.toThrow('no split "val" (the splits are train, test)');
});

test.each<[object, RegExp]>([
  [{ id: "a" }, /the id "a" is already used at .*pairs.jsonl:1/],
  [{ image: "gone.png" }, /there is no image at .*gone.png/],
  [{ image: undefined }, /image: is missing/],
  [{ evidnce: [] }, /unknown key "evidnce" \(the nearest is "evidence"\)/],
  [{ page: 2, image: ["page.png", "page.png"] }, /page: goes with one file/],
  [{ evidence: [true] }, /evidence\[0\]: expected text or a number/],
  [{ id: 1e20 }, /id: is too long for a JSON number/],
  [{ steps: [{ op: "plus", args: [1, 2], result: 3 }] }, /steps\[0\].op: .*"add"/],
  [{ answer: "23.40" }, /the steps reach 23.30, not the answer 23.40/],
])("%j is refused with its line", async (change, cause) => {
  const file = await fileOf([good, { ...good, id: "b", ...change }]);
  const error = await readExamples(file).catch((error) => error);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toContain(`${file}:2: `);
  expect(error.message).toMatch(cause);
});

test("the first problems are reported together", async () => {
  const file = await fileOf(`${toJsonLines([{ ...good, image: "gone.png" }])}${"{oops\n".repeat(10)}`);
  await expect(readExamples(file)).rejects.toThrow(/:1: there is no image.*\n(.*JSON.*\n){7}and 3 more$/);
});

test("a file that is empty, missing or not UTF-8 is refused", async () => {
  await expect(readExamples(await fileOf("\n"))).rejects.toThrow("the file is empty");
  await expect(readExamples(join(await folderWith(), "gone.jsonl"))).rejects.toThrow("no such file");
  await expect(readExamples(await fileOf(Buffer.from("é", "latin1")))).rejects.toThrow("UTF-8");
});

test("score needs no images, and scores each completion", async () => {
  const data = await fileOf([{ ...good, image: "gone.png" }]);
  const completions = await fileOf([
    { id: "a", completion: "<answer>23.3</answer>", model: "any" },
    { id: "a", completion: "" },
  ]);
  expect(await score({ data, completions })).toEqual([
    { id: "a", format: 0.25, grounding: 0, steps: 0, answer: 1, reward: 2.5625 },
    { id: "a", format: 0, grounding: 0, steps: 0, answer: 0, reward: 0 },
  ]);
  const stray = await fileOf([{ id: "b", completion: "" }]);
  await expect(score({ data, completions: stray })).rejects.toThrow(`${stray}:1: ${data} has no example with the id`);
});
