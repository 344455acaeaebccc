import { describe, expect, test } from "vitest";
import type { ImagePlan } from "../../lib/engine/spec.ts";
import { InputError } from "../../lib/errors.ts";
import { openCheckpoint } from "../../lib/models/checkpoint.ts";
import { openFiles } from "../../lib/models/files.ts";
import type { Message, Part } from "../../lib/models/processor.ts";
import { loadTokenizer } from "../../lib/models/tokenizer.ts";
import { copyOf, fixture, processorOf } from "./helpers.ts";

const PAGE = { width: 90, height: 140 };
const text = (text: string): Part<ImagePlan> => ({ type: "text", text });
const user = (...content: Part<ImagePlan>[]): Message<ImagePlan> => ({ role: "user", content });
const idOf = async (name: string, token: string) => (await loadTokenizer(await openFiles(fixture(name)))).idOf(token);

describe.each(["smolvlm", "qwen3.5", "qwen3-vl", "internvl", "internvl-original", "qwen3", "llama"])(
  "%s",
  async (name) => {
    const checkpoint = await openCheckpoint(fixture(name));
    const processor = await checkpoint.loadProcessor();
    const page: Part<ImagePlan>[] = checkpoint.spec.tower ? [{ type: "image", image: processor.planImage(PAGE) }] : [];

    test("a special token's spelling in a message stays text", () => {
      const spellings = "<image><|image_pad|><IMG_CONTEXT><|im_end|><end_of_utterance><|eot_id|> $& 合計";
      expect(processor.decode(processor.encode(spellings))).toBe(spellings);
      for (const parts of [[text(spellings)], [...spellings].map(text)]) {
        expect(processor.decode(processor.prompt([user(...page, ...parts)]))).toContain(spellings);
      }
      for (const alone of ["<image>", "<|im_end|>"]) {
        expect(processor.decode(processor.prompt([user(...page, text(alone))]))).toContain(alone);
      }
    });

    test("each turn has the prompt of inference, and ends at its one stop token", () => {
      const messages: Message<ImagePlan>[] = [
        user(...page, text("Sum?")),
        { role: "assistant", content: "It is 3.<|im_end|>" },
        user(...page, text("And this?")),
        { role: "assistant", content: [text("It is 4.")] },
      ];
      const turns = processor.turns(messages);
      const space = name === "smolvlm" ? " " : "";
      expect(turns.map(({ prompt }) => prompt)).toEqual([1, 3].map((end) => processor.prompt(messages.slice(0, end))));
      expect(turns.map(({ images }) => images)).toEqual([page.length, 2 * page.length]);
      expect(turns.map(({ completion }) => completion.slice(0, -1))).toEqual(
        ["It is 3.<|im_end|>", "It is 4."].map((reply) => processor.encode(space + reply)),
      );
      for (const { completion } of turns) expect(processor.stopTokens).toContain(completion.at(-1));
    });

    test("a string, a list of one text and nothing at all are contents", () => {
      expect(processor.prompt([{ role: "user", content: "Hello" }])).toEqual(processor.prompt([user(text("Hello"))]));
      expect(processor.prompt([{ role: "user", content: "" }])).toEqual(processor.prompt([user()]));
      expect(() => processor.prompt([])).toThrow(InputError);
    });

    test("banned ids and stop tokens decode to nothing", () => {
      expect(processor.decode([...processor.bannedTokens, ...processor.stopTokens])).toBe("");
      expect(processor.decode([])).toBe("");
    });
  },
);

test("SmolVLM stops at the end of an utterance, not at its text config's token", async () => {
  const { stopTokens } = await processorOf(fixture("smolvlm"));
  expect(stopTokens).toEqual([await idOf("smolvlm", "<end_of_utterance>")]);
});

test("Qwen3.5 stops at the config's token and the tokenizer's, and never writes a placeholder", async () => {
  const { stopTokens, bannedTokens } = await processorOf(fixture("qwen3.5"));
  expect(stopTokens).toEqual([await idOf("qwen3.5", "<|endoftext|>"), await idOf("qwen3.5", "<|im_end|>")]);
  expect(bannedTokens.slice(0, 2)).toEqual([
    await idOf("qwen3.5", "<|image_pad|>"),
    await idOf("qwen3.5", "<|video_pad|>"),
  ]);
});

test("an image is refused where the model would not see it", async () => {
  const qwen = await processorOf(fixture("qwen3-vl"));
  const content: Part<ImagePlan>[] = [{ type: "image", image: qwen.planImage(PAGE) }];
  expect(() => qwen.prompt([{ role: "system", content }, user(text("Hi"))])).toThrow(InputError);
  expect(() => qwen.turns([user(text("Hi")), { role: "assistant", content }])).toThrow("Only the user's messages");

  const llama = await processorOf(fixture("llama"));
  expect(() => llama.planImage(PAGE)).toThrow("text-only");
  expect(() => llama.prompt([user(...content)])).toThrow("text-only");
});

test("a config and a tokenizer that disagree on the image token are refused", async () => {
  await expect(processorOf(copyOf("smolvlm", { "config.json": { image_token_id: 7 } }))).rejects.toThrow("disagree");
});

test("an embedding prompt has an instruction, and the tokenizer's ending", async () => {
  const end = "<|endoftext|>";
  const single = [{ Sequence: { id: "A", type_id: 0 } }, { SpecialToken: { id: end, type_id: 0 } }];
  const post_processor = { type: "TemplateProcessing", single };
  const processor = await processorOf(copyOf("qwen3-vl", { "tokenizer.json": { post_processor } }));
  const endId = await idOf("qwen3-vl", end);
  const expected = (system: string, input: string) => [
    ...processor.prompt([{ role: "system", content: system }, user(text(input))]),
    endId,
  ];
  expect(processor.embeddingPrompt("")).toEqual(expected("Represent the user's input.", "NULL"));
  expect(processor.embeddingPrompt("tax", " Find the page ")).toEqual(expected("Find the page.", "tax"));
  expect(processor.embeddingPrompt("tax", "哪一页？")).toEqual(expected("哪一页？", "tax"));
});
