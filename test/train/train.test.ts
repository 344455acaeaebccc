import { appendFileSync, cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { InputError, loadModel, train } from "../../lib/index.ts";
import { fixture, temporaryFolder } from "../models/helpers.ts";

const exchange = (image, text, answer) => ({
  messages: [
    {
      role: "user",
      content: [
        { type: "image", image: join(fixture("images"), image) },
        { type: "text", text },
      ],
    },
    { role: "assistant", content: answer },
  ],
});
const examples = ["tall.png", "wide.png"].flatMap((image) => [
  exchange(image, "Sum?", "1 + 2 = 3"),
  exchange(image, "Largest?", "12.50"),
]);
const digitShare = (completion) => completion.replace(/\D/g, "").length / Math.max(1, completion.length);

const options = (changes) => ({
  ...{
    stage: "grpo",
    model: fixture("smolvlm"),
    maxPixels: 8000,
    out: temporaryFolder(),
    examples,
    reward: digitShare,
  },
  ...{
    coldStartSteps: 4,
    steps: 5,
    promptsPerStep: 2,
    groupSize: 4,
    maxTokens: 12,
    rank: 4,
    learningRate: 0.01,
    ...changes,
  },
});
const metricsOf = (out) =>
  readFileSync(join(out, "metrics.jsonl"), "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
const weightsOf = (out) => readFileSync(join(out, "adapter/adapter_model.safetensors")).toString("base64");

/** Aborts the run once it has taken that many more steps. */
async function interrupt(settings, steps) {
  const controller = new AbortController();
  let taken = 0;
  const onProgress = ({ detail }) => detail && ++taken === steps && controller.abort(new Error("stop"));
  await expect(train({ ...settings, signal: controller.signal, onProgress })).rejects.toThrow("stop");
}

describe("resuming", () => {
  test.each([
    ["smolvlm", {}],
    ["qwen3.5", { klWeight: 0.1, updatesPerStep: 2, loraDropout: 0.1, loraVision: true, topP: 0.9 }],
  ])("a run on %s that is stopped three times equals an unbroken one, in bf16, with %j", async (name, changes) => {
    const [whole, broken] = [0, 1].map(() => options({ model: fixture(name), ...changes }));
    await train(whole);
    for (const steps of [3, 1, 2]) await interrupt(broken, steps);
    // What a kill leaves: a line of metrics that no checkpoint covers.
    appendFileSync(join(broken.out, "metrics.jsonl"), '{"stage":"gr');
    await train(broken);

    expect(weightsOf(broken.out)).toBe(weightsOf(whole.out));
    const untimed = (out) => metricsOf(out).map(({ seconds, peakBytes, tensorBytes, ...rest }) => rest);
    expect(untimed(broken.out)).toEqual(untimed(whole.out));
    expect(untimed(whole.out).map(({ stage }) => stage)).toEqual([...Array(4).fill("sft"), ...Array(5).fill("grpo")]);
  });

  test("a finished run is left as it is, and other settings or data are refused by name", async () => {
    const settings = options();
    const result = await train(settings);
    const before = [weightsOf(settings.out), metricsOf(settings.out)];
    expect(await train({ ...settings, microBatchTokens: 99 })).toEqual(result);
    await expect(train({ ...settings, seed: 1 })).rejects.toThrow("seed was 0 and is now 1");
    await expect(train({ ...settings, examples: examples.slice(1) })).rejects.toThrow(/examples was/);
    expect([weightsOf(settings.out), metricsOf(settings.out)]).toEqual(before);
  });

  test("a folder that holds something else is never written to", async () => {
    for (const name of ["notes.txt", "config.json"]) {
      const out = temporaryFolder();
      writeFileSync(join(out, name), "{}");
      await expect(train(options({ out }))).rejects.toThrow(/choose a new or empty folder/);
      expect(readFileSync(join(out, name), "utf8")).toBe("{}");
    }
  });

  test("a run stored in format 1 resumes, and its adapter loads", async () => {
    const stored = fixture("../runs/version-1");
    const settings = options({ model: fixture("smolvlm"), rank: 1 });
    cpSync(stored, settings.out, { recursive: true });
    await using model = await loadModel({ model: fixture("smolvlm"), adapter: settings.out });
    expect(model.adapter.maxPixels).toBe(8000);
    await train(settings);
    expect(metricsOf(settings.out).slice(0, 6)).toEqual(metricsOf(stored));
    expect(metricsOf(settings.out)).toHaveLength(9);
  });
});

test.each(["smolvlm", "qwen3.5", "qwen3-vl", "internvl", "qwen3", "llama"])(
  "GRPO raises a user's own reward on %s",
  async (name) => {
    const content = ["qwen3", "llama"].includes(name) ? "Digits?" : examples[0].messages[0].content;
    const reward = async (completion) => ({ reward: digitShare(completion), characters: completion.length });
    const settings = options({
      model: fixture(name),
      examples: [{ messages: [{ role: "user", content }] }],
      reward,
      steps: 50,
      groupSize: 16,
      dtype: "fp32",
    });
    await train(settings);

    const metrics = metricsOf(settings.out);
    expect(metrics.at(-1).reward).toBeGreaterThan(metrics[0].reward + 0.2);
    expect(metrics[0]).toMatchObject({
      stage: "grpo",
      step: 1,
      flatGroups: 0,
      rewardParts: { characters: expect.any(Number) },
    });
    expect(Object.keys(metrics[0].seconds)).toEqual(["vision", "sample", "reward", "update"]);
    expect(Math.max(...metrics.map(({ logprobGap = 0 }) => logprobGap))).toBeLessThan(1e-4);
  },
);

test("SFT learns the assistant's turns of a conversation, and the adapter keeps its pixel budget", async () => {
  const later = [
    { role: "user", content: "And twice that?" },
    { role: "assistant", content: "25.00" },
  ];
  const messages = [...examples[1].messages, ...later];
  const { adapter } = await train(
    options({ stage: "sft", model: fixture("qwen3.5"), examples: [{ messages }], steps: 80 }),
  );
  await using model = await loadModel({ adapter });
  const replies = await model.generateAll([messages.slice(0, 1), messages.slice(0, 3)]);
  expect(replies.map(([{ text }]) => text)).toEqual(["12.50", "25.00"]);
});

describe("bad input is reported with its origin", () => {
  const failing = (changes) => expect(train(options(changes))).rejects;

  test("before training starts", async () => {
    const folder = join(temporaryFolder(), "pages");
    mkdirSync(folder);
    writeFileSync(join(folder, "cut.png"), readFileSync(join(fixture("images"), "tall.png")).subarray(0, 300));
    const cut = {
      source: "data.jsonl:7",
      messages: [{ role: "user", content: [{ type: "image", image: join(folder, "cut.png") }] }],
    };
    await failing({ examples: [...examples, cut] }).toThrow(/^data.jsonl:7: Cannot read the image .*cut.png/);
    await failing({ examples: [examples[0], exchange("tall.png", "7 ".repeat(5000), "")] }).toThrow(
      /^Example 2: .* do not fit/,
    );
    await failing({ maxTokens: 100_000 }).toThrow(/^Example 1: .* Lower maxTokens/);
    await failing({ groupSiz: 4 }).toThrow('unknown key "groupSiz" (the nearest is "groupSize")');
    await failing({ reward: undefined }).toThrow(new InputError("GRPO needs a reward function."));
    await failing({ examples: [{ prompt: "Sum?" }] }).toThrow(/^Example 1: .*messages/);
  });

  test.each([() => Number.NaN, () => undefined, () => "1", () => Promise.reject(new Error("down"))])(
    "a reward like %s",
    async (reward) => {
      await failing({ reward }).toThrow(/^Example \d: the reward function failed/);
    },
  );
});
