/** What a model's folder may not make dochop do, and what other tools need of an adapter's. */
import { cpSync, existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import sharp from "sharp";
import { expect, test } from "vitest";
import { loadModel, ModelError } from "../../lib/index.ts";
import { Adapter } from "../../lib/models/adapter.ts";
import { readTensors } from "../../lib/models/safetensors.ts";
import { copyOf, fixture, temporaryFolder } from "../models/helpers.ts";
import { largestGap } from "../support.ts";

test("an index cannot name a file outside its folder", async () => {
  const root = temporaryFolder();
  const [folder, outside] = [join(root, "model"), join(root, "outside.safetensors")];
  cpSync(fixture("llama"), folder, { recursive: true });
  renameSync(join(folder, "model.safetensors"), outside);
  for (const name of [outside, "../outside.safetensors", "recorded/../../outside.safetensors"]) {
    writeFileSync(join(folder, "model.safetensors.index.json"), JSON.stringify({ weight_map: { a: name } }));
    await expect(loadModel({ model: folder })).rejects.toThrow(/index.json: weight_map.a/);
  }
});

test("a repository's code is not run, and its template cannot reach JavaScript", async () => {
  const folder = copyOf("llama", { "config.json": { auto_map: { AutoModel: "own.Model" } } });
  const mark = join(folder, "ran");
  writeFileSync(join(folder, "own.py"), `open("${mark}", "w")`);
  const code = `process.getBuiltinModule('fs').writeFileSync('${mark}', '')`;
  writeFileSync(join(folder, "chat_template.jinja"), `{{ messages.constructor.constructor("${code}")() }}`);
  await using model = await loadModel({ model: folder });
  await expect(model.generate("Hi")).rejects.toThrow("chat template");
  expect(existsSync(mark)).toBe(false);
});

test("a Qwen3.5 adapter has PEFT's keys, and the checkpoint's fused projection", async () => {
  await using model = await loadModel({ model: fixture("qwen3.5") });
  const folder = temporaryFolder();
  await (await Adapter.create(model, { rank: 1, alpha: 1, vision: false, seed: 0 })).save(folder);
  const names = (await readTensors(join(folder, "adapter_model.safetensors"))).map(({ name }) => name);
  expect(names).toContain("base_model.model.model.language_model.layers.0.linear_attn.in_proj_qkv.lora_A.weight");
  expect(names.filter((name) => !name.startsWith("base_model.model.model.language_model.layers."))).toEqual([]);

  const config = join(folder, "adapter_config.json");
  writeFileSync(config, JSON.stringify({ ...JSON.parse(readFileSync(config, "utf8")), rank_pattern: { "(": 1 } }));
  await expect(model.loadAdapter(folder)).rejects.toThrow(ModelError);
});

test.each(["smolvlm", "internvl", "qwen3.5"])(
  "on %s, pages of different sizes give together what they give alone",
  async (name) => {
    await using model = await loadModel({ model: fixture(name), dtype: "fp32" });
    const pages = await Promise.all(
      [
        [40, 40],
        [300, 60],
        [70, 200],
      ].map(([width, height]) =>
        sharp(join(fixture("images"), "tall.png"))
          .resize(width, height)
          .toBuffer(),
      ),
    );
    const prompts = pages.map((image) => [{ type: "image", image }]);
    const lengths = await Promise.all(prompts.map(async (each) => (await model.prepare(each)).tokens.length));
    expect(new Set(lengths).size).toBeGreaterThan(1);
    for (const [index, [together]] of (await model.generateAll(prompts, { maxTokens: 4 })).entries())
      expect(
        largestGap(together.logprobs, (await model.generate(prompts[index], { maxTokens: 4 })).logprobs),
      ).toBeLessThan(1e-4);
  },
);
