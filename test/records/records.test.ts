/** TRL's records as users have them, and their own rewards. test/parity/records.test.ts compares with TRL itself. */
import { copyFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { train } from "../../lib/index.ts";
import { readJsonLines, toJsonLines } from "../../lib/json-lines.ts";
import { loadRewards } from "../../lib/records/rewards.ts";
import { Shelf } from "../../lib/records/shelf.ts";
import { exampleOf } from "../../lib/records/trl.ts";
import { fixture, temporaryFolder } from "../models/helpers.ts";

const said = (role, content) => ({ role, content });
const text = (words) => ({ type: "text", text: words });
const images = fixture("images");
const picture = { type: "image", image: join(images, "tall.png") };
const read = (record) => exampleOf(record, "data:1", images);
function written(name, content) {
  const file = join(temporaryFolder(), name);
  writeFileSync(file, content);
  return file;
}

describe("a record", () => {
  test.each([
    [{ image: "tall.png" }, "Total?"],
    [{ images: [{ bytes: null, path: "tall.png" }], image: null }, [{ type: "image", text: null }, text("Total?")]],
    [{ images: [] }, [{ type: "image", image: "tall.png" }, text("Total?")]],
    [
      { tools: null, chat_template_kwargs: { enable_thinking: false } },
      [{ type: "image", path: "tall.png" }, text("Total?")],
    ],
  ])("with %j gives its picture a place", (columns, content) => {
    expect(read({ prompt: [said("user", content)], ...columns }).messages).toEqual([
      said("user", [picture, text("Total?")]),
    ]);
  });

  test("may hold a picture in base64", () => {
    const bytes = readFileSync(picture.image);
    const { messages } = read({
      prompt: [said("user", "?")],
      image: { bytes: bytes.toString("base64"), path: "gone.png" },
    });
    expect(bytes.equals(messages[0].content[0].image)).toBe(true);
  });

  const prompt = [said("user", "Total?")];
  test.each([
    [{ prompt: "Total?" }, "plain text has no chat template"],
    [{ prompt, tools: [{ name: "search" }] }, "tools are not supported"],
    [{ prompt, chat_template_kwargs: { enable_thinking: true } }, "thinking is always off"],
    [{ prompt: [said("tool", "3")] }, "prompt[0].role"],
    [{ prompt, image: "https://example.com/page.png" }, "is never fetched"],
    [{ prompt, image: "missing.png" }, "there is no image at"],
    [{ prompt: [said("user", [{ type: "image" }, { type: "image" }])], image: "tall.png" }, "do not match"],
    [{ prompt: [said("user", [text("Total?")])], image: "tall.png" }, "do not match"],
    [{ chosen: prompt, rejected: prompt }, "start alike and then differ"],
  ])("like %j is refused", (record, cause) => {
    expect(() => read(record)).toThrow(cause);
    expect(() => read(record)).toThrow(/^data:1: /);
  });
});

test("lines are read alike wherever the file's chunks end", async () => {
  const check = async (padding, ending) => {
    const records = [{ a: "x".repeat(65_520 + padding) }, { b: "é\u2028€😀" }, 3];
    const file = written("data.jsonl", `\ufeff${records.map((each) => JSON.stringify(each)).join(ending)}`);
    const lines = await readJsonLines(file, (value, source) => [value, source.split(":").at(-1)]);
    expect(lines).toEqual(records.map((record, index) => [record, `${index + 1}`]));
  };
  for (const ending of ["\n", "\r\n", "\r"])
    for (let padding = -15; padding < 8; padding++) await check(padding, ending);
});

test("a shelf gives back what it was given", async () => {
  const property = (values) => {
    using shelf = new Shelf();
    for (const value of values) shelf.push(value);
    expect(Array.from({ length: shelf.length + 1 }, (_, index) => shelf.at(index))).toEqual([...values, undefined]);
  };
  await fc.assert(fc.property(fc.array(fc.oneof(fc.string(), fc.uint8Array(), fc.array(fc.integer()))), property), {
    seed: 1,
  });
});

describe("a module of rewards", () => {
  const load = (source) => loadRewards(written("rewards.mjs", source));

  test("is weighted and summed, and sees the columns", async () => {
    const reward = await load(`export const weights = { long: 0.5 };
      export const long = (text) => text.length;
      export async function right(text, { solution }) { return Number(text === solution); }`);
    expect(await reward("four", { solution: "four" })).toEqual({ long: 4, right: 1, reward: 3 });
  });

  test.each([
    ["export const x = 1;", "exports no function"],
    ["export const long = () => 1; export const weights = { lung: 1 };", 'unknown key "lung"'],
    ["export const", "cannot be loaded"],
  ])("like %s is refused", (source, cause) => expect(load(source)).rejects.toThrow(cause));

  test.each(["null", "'1'", "NaN", "Promise.reject(new Error('down'))"])(
    "that gives %s is reported with its record",
    async (value) => {
      const data = written(
        "data.jsonl",
        toJsonLines([1, 2].map((number) => ({ prompt: [said("user", "Hi")], number }))),
      );
      const reward = written("rewards.mjs", `export const odd = (_, { number }) => number === 2 ? ${value} : 1;`);
      const run = train({ stage: "grpo", model: fixture("llama"), data, reward, maxTokens: 2, out: temporaryFolder() });
      await expect(run).rejects.toThrow(/data.jsonl:2: the reward function failed: odd: /);
    },
  );
});

test("a folder's shards of one split are read together, and a damaged one is named", async () => {
  const data = temporaryFolder();
  for (const name of ["train-0", "train-1", "test-0"])
    copyFileSync(join(fixture("qwen3"), "records/messages.parquet"), join(data, `${name}.parquet`));
  const run = (changes) =>
    train({
      stage: "sft",
      model: fixture("qwen3"),
      data,
      epochs: 1,
      promptsPerStep: 1,
      out: temporaryFolder(),
      ...changes,
    });
  expect([await run(), await run({ split: "test" }), await run({ limit: 3 })].map(({ steps }) => steps)).toEqual([
    4, 2, 3,
  ]);
  await expect(run({ tillPages: 1 })).rejects.toThrow("tillPages does not apply");
  writeFileSync(join(data, "train-1.parquet"), "PAR1");
  await expect(run()).rejects.toThrow(/train-1.parquet: cannot be read as Parquet/);
});
