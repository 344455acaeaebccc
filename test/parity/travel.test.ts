/** Adapters and merged checkpoints that dochop writes, read back by dochop and, given DOCHOP_PYTHON, by transformers. */
import { execFileSync } from "node:child_process";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { exportMerged, loadModel, ModelError } from "../../lib/index.ts";
import { copyOf, fixture, temporaryFolder } from "../models/helpers.ts";
import { families, largestGap } from "../support.ts";
import { logprobsOf, readRecording } from "./suite.ts";

const python = process.env.DOCHOP_PYTHON;
const recorded = (name) => join(fixture(name.replace("-original", "")), "recorded");
const hasTower = (name) => !["qwen3", "llama"].includes(name);
const adapterOf = (name) => join(recorded(name), hasTower(name) ? "vision-adapter" : "adapter");
const adapted = (name) =>
  readRecording(recorded(name)).cases.flatMap((each) => each.visionAdapterLogprobs ?? each.adapterLogprobs);
const load = (model, adapter) => loadModel({ model, adapter, dtype: "fp32", maxPixels: 8000 });

/** Saves a PEFT adapter again, and merges it. */
async function writeBoth(name) {
  const [adapter, merged] = [temporaryFolder(), temporaryFolder()];
  await using model = await load(fixture(name), adapterOf(name));
  await model.adapter.save(adapter);
  await exportMerged({ adapter, out: merged });
  return { adapter, merged };
}

describe.each([...families, "internvl-original"])("%s", (name) => {
  test("a saved adapter and a merged export give the adapter's log-probabilities", async () => {
    const { adapter, merged } = await writeBoth(name);
    for (const model of [await load(undefined, adapter), await load(merged)]) {
      await using _ = model;
      expect(
        largestGap(await logprobsOf(model, readRecording(recorded(name)), model.adapter), adapted(name)),
      ).toBeLessThan(1e-3);
    }
    await expect(load(merged, adapter)).rejects.toThrow(/their weights differ/);
  });

  test.skipIf(!python || name === "internvl-original")(
    "transformers and PEFT read them the same way",
    { timeout: 120_000 },
    async () => {
      const { adapter, merged } = await writeBoth(name);
      const images = readRecording(recorded(name)).cases[0].messages[0].content.flatMap(({ image }) =>
        image ? ["--image", image] : [],
      );
      for (const [key, ...args] of [
        ["adapterLogprobs", fixture(name), "--adapter", adapter],
        ["logprobs", merged],
      ]) {
        const out = temporaryFolder();
        execFileSync(
          python,
          ["test/reference/record.py", ...args, ...images, "--out", out, "--max-pixels", "8000", "--forward-only"],
          { stdio: "pipe" },
        );
        expect(largestGap(readRecording(out).cases[0][key], adapted(name).slice(0, 3))).toBeLessThan(1e-3);
      }
    },
  );
});

function editedAdapter(changes) {
  const folder = temporaryFolder();
  cpSync(join(recorded("llama"), "adapter"), folder, { recursive: true });
  const file = join(folder, "adapter_config.json");
  writeFileSync(file, JSON.stringify({ ...JSON.parse(readFileSync(file, "utf8")), ...changes }));
  return folder;
}

test.each([
  [{ use_dora: true }, "use_dora"],
  [{ modules_to_save: ["lm_head"] }, "modules_to_save"],
  [{ lora_bias: true }, "lora_bias"],
  [{ bias: "all" }, "bias"],
  [{ trainable_token_indices: [1] }, "trainable_token_indices"],
  [{ target_parameters: ["w"] }, "target_parameters"],
  [{ init_lora_weights: "pissa" }, "pissa"],
  [{ peft_type: "IA3" }, "IA3"],
  [{ a_future_feature: true }, "a_future_feature"],
  [{ r: 8 }, "rank 4"],
])("an adapter with %j is refused by name", async (changes, name) => {
  const loading = load(fixture("llama"), editedAdapter(changes));
  await expect(loading).rejects.toThrow(ModelError);
  await expect(loading).rejects.toThrow(name);
});

test.each([
  { use_rslora: true, lora_alpha: 4 },
  { lora_alpha: 1, alpha_pattern: { "\\w+_proj": 8 } },
  { r: 2, rank_pattern: { ".*": 4 } },
])("%j scales as PEFT does", async (changes) => {
  await using model = await load(fixture("llama"), editedAdapter(changes));
  expect(
    largestGap(await logprobsOf(model, readRecording(recorded("llama")), model.adapter), adapted("llama")),
  ).toBeLessThan(1e-3);
});

test("an adapter for another base is refused", async () => {
  await expect(load(fixture("qwen3-vl"), adapterOf("smolvlm"))).rejects.toThrow(/does not fit/);
  await expect(load(fixture("qwen3"), adapterOf("llama"))).rejects.toThrow(/does not fit/);
});

test("an adapter fits its base wherever that has moved", async () => {
  const { adapter } = await writeBoth("llama");
  await using model = await load(copyOf("llama"), adapter);
  expect(model.adapter).toBeDefined();
});

test("a bf16 export keeps the other tensors' types, and never writes over files", async () => {
  const [out, options] = [
    temporaryFolder(),
    { model: fixture("qwen3.5"), adapter: adapterOf("qwen3.5"), dtype: "bf16" },
  ];
  await exportMerged({ ...options, out });
  await using base = await load(options.model);
  await using merged = await load(out);
  const types = ({ checkpoint }) => Object.fromEntries(checkpoint.tensors.map(({ name, dtype }) => [name, dtype]));
  expect(types(merged)).toEqual(types(base));
  expect(largestGap(await logprobsOf(merged, readRecording(recorded("qwen3.5"))), adapted("qwen3.5"))).toBeLessThan(
    0.3,
  );
  await expect(exportMerged({ ...options, out })).rejects.toThrow(/not empty/);
});
