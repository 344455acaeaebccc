/** Synthetic pages in training, bundled configs, and SFT that leaves arithmetic to checked decoding. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { mix } from "../../lib/derive/mix.ts";
import { calculator } from "../../lib/derive/task.ts";
import { loadModel, synth, train } from "../../lib/index.ts";
import { jobSettings } from "../../lib/job/settings.ts";
import { Adapter } from "../../lib/models/adapter.ts";
import { bundledConfigs, withConfig } from "../../lib/train/config.ts";
import { Items } from "../../lib/train/items.ts";
import { planSteps } from "../../lib/train/schedule.ts";
import { trainSettings } from "../../lib/train/settings.ts";
import { fixture, temporaryFolder } from "../models/helpers.ts";

test.each(bundledConfigs())("the config %s is valid, and options override it", async (config) => {
  expect(jobSettings.parse(await withConfig({ config, limit: 7, stage: undefined })).limit).toBe(7);
});

test("a config that does not exist is refused with those that do", async () => {
  await expect(train({ config: "thorogh" })).rejects.toThrow(/thorogh.*The bundled configs are .*thorough/);
});

test("a labelled page comes in every epoch, and a synthetic one in a single epoch", async () => {
  const settings = trainSettings.parse({ stage: "sft", epochs: 2 });
  const examples = await mix([{ source: "mine" }], { derivedFields: 0, syntheticPages: 1, tillPages: 1 }, settings, {});
  const steps = planSteps(
    examples.map((each) => ({ ...each, page: each.source })),
    5,
    { epochs: 2 },
    "",
  ).flat();
  expect(steps.filter(({ source }) => source === "mine")).toHaveLength(2);
  expect(steps).toHaveLength(examples.length + 1);
  expect(new Set(examples.flatMap(({ pages = [] }) => pages.map((page) => page.toString("base64")))).size).toBe(4);
});

test("maskAssisted leaves out exactly what the calculator would write", async () => {
  await using model = await loadModel({ model: fixture("llama") });
  const adapter = await Adapter.create(model, { rank: 1, alpha: 1, vision: false, seed: 0 });
  const content = "<column>\n4\n7\n5\n</column>\nlargest 2 = <raw>\n7\n5\n</raw>\n7 + 5 = 12\nis_checked(A) = no";
  const examples = [
    {
      messages: [
        { role: "user", content: "?" },
        { role: "assistant", content },
      ],
    },
  ];
  const items = new Items(adapter, { examples, assistant: calculator }, true);
  const [{ turns }] = await items.load((await items.survey({})).entries);
  expect(model.processor.decode(turns[0].given.map((place) => turns[0].completion[place]))).toBe(" <raw>\n7\n5\n 12\n");
});

test.each([
  { config: "thorough", tillPages: 1, syntheticPages: 1, epochs: 1 },
  { stage: "dpo", steps: 2 },
])("%j trains on till receipts", async (changes) => {
  const { data } = await synth({ count: 3, kind: "till", out: temporaryFolder() });
  const { out, steps } = await train({
    ...changes,
    data,
    model: fixture("smolvlm"),
    maxPixels: 4096,
    out: temporaryFolder(),
  });
  const metrics = readFileSync(join(out, "metrics.jsonl"), "utf8").trim().split("\n").map(JSON.parse);
  expect(metrics).toHaveLength(steps);
  expect(metrics.every(({ gradientNorm }) => gradientNorm > 0)).toBe(true);
});
