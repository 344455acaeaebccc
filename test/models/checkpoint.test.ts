import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ModelError } from "../../lib/errors.ts";
import { openCheckpoint } from "../../lib/models/checkpoint.ts";
import { byteLength, encodeTensors } from "../../lib/models/safetensors.ts";
import { copyOf, fixture } from "./helpers.ts";

/** Replaces a checkpoint's weights with tensors of these names. */
function storing(folder: string, ...names: string[]): string {
  const tensors = names.map((name) => ({ name, shape: [1], data: new Float32Array(1) }));
  writeFileSync(join(folder, "model.safetensors"), encodeTensors(tensors));
  return folder;
}

async function contentsOf(name: string): Promise<Record<string, string>> {
  const { tensors } = await openCheckpoint(fixture(name));
  const entries = tensors.map((tensor) => {
    const bytes = readFileSync(tensor.file).subarray(tensor.offset, tensor.offset + byteLength(tensor));
    return [tensor.name, `${tensor.shape} ${bytes.toString("base64")}`];
  });
  return Object.fromEntries(entries);
}

describe("tensors", () => {
  test.each([
    ["smolvlm", /^(lm_head|model\.(text_model|vision_model|connector))\./],
    ["qwen3.5", /^model\.(language_model|visual)\./],
    ["qwen3-vl", /^(lm_head|model\.(language_model|visual))\./],
    ["internvl", /^(lm_head|model\.(language_model\.(embed_tokens|layers|norm)|vision_tower|multi_modal_projector))\./],
    ["llama", /^(lm_head|model\.(embed_tokens|layers|norm))\./],
  ])("%s has transformers' in-memory names", async (name, pattern) => {
    const { tensors, spec } = await openCheckpoint(fixture(name));
    const names = tensors.map((tensor) => tensor.name);
    expect(names.filter((each) => !pattern.test(each))).toEqual([]);
    expect(names).toContain(`${spec.decoder.prefix}.embed_tokens.weight`);
  });

  test("InternVL's two layouts give the same model", async () => {
    expect(await contentsOf("internvl-original")).toEqual(await contentsOf("internvl"));
    const original = await openCheckpoint(fixture("internvl-original"));
    expect(original.spec).toEqual((await openCheckpoint(fixture("internvl"))).spec);
  });

  test.each([
    { tie: true, stored: ["lm_head.weight"], tiedHead: false },
    { tie: true, stored: [], tiedHead: true },
    { tie: false, stored: [], tiedHead: false },
  ])("tie_word_embeddings $tie with $stored stored gives tiedHead $tiedHead", async ({ tie, stored, tiedHead }) => {
    const folder = storing(copyOf("llama", { "config.json": { tie_word_embeddings: tie } }), ...stored);
    expect((await openCheckpoint(folder)).spec.decoder.tiedHead).toBe(tiedHead);
  });

  test("an embedding checkpoint needs no head or prefix, and does not write", async () => {
    const folder = copyOf("qwen3-vl", { "config.json": { tie_word_embeddings: false } });
    const checkpoint = await openCheckpoint(storing(folder, "language_model.norm.weight", "visual.pos_embed.weight"));
    const names = checkpoint.tensors.map(({ name }) => name);
    expect(names).toEqual(["model.language_model.norm.weight", "model.visual.pos_embed.weight"]);
    expect(checkpoint.spec.decoder.tiedHead).toBe(true);

    const processor = await checkpoint.loadProcessor();
    expect(processor.decode(processor.embeddingPrompt("a page"))).toContain("a page");
    expect(() => processor.prompt([{ role: "user", content: "Hello" }])).toThrow("it can embed, but cannot write");
  });

  test("a tensor stored under two names is refused", async () => {
    const folder = storing(copyOf("llama"), "norm.weight", "model.norm.weight");
    await expect(openCheckpoint(folder)).rejects.toThrow("stores model.norm.weight twice");
  });

  test.each(["config.json", "tokenizer.json", "preprocessor_config.json", "model-00002-of-00002.safetensors"])(
    "a missing %s is named",
    async (file) => {
      const folder = copyOf("qwen3-vl");
      rmSync(join(folder, file));
      await expect(openCheckpoint(folder)).rejects.toThrow(new ModelError(`${folder} has no ${file}.`));
    },
  );
});

describe("configs", () => {
  test.each([
    ["llama", "model_type", "qwen3_moe", 'model_type "qwen3_moe" is not supported'],
    ["llama", "quantization_config", { bits: 4 }, "quantised checkpoints are not supported"],
    ["llama", "attention_bias", true, "attention_bias: true is not supported"],
    ["llama", "hidden_act", "relu", 'hidden_act: "relu" is not supported'],
    ["llama", "rope_scaling", { type: "yarn", factor: 4 }, '"yarn" is not supported'],
    ["llama", "partial_rotary_factor", 0.5, "partial_rotary_factor: is supported only for Qwen3.5"],
    ["qwen3", "use_sliding_window", true, "use_sliding_window: true is not supported"],
    ["qwen3.5", "text_config.num_experts", 8, "mixtures of experts are not supported"],
    ["qwen3.5", "text_config.layer_types", ["full_attention"], "does not have num_hidden_layers entries"],
    ["qwen3-vl", "vision_config.hidden_act", "silu", 'vision_config.hidden_act: "silu" is not supported'],
    ["qwen3-vl", "vision_config.patch_size", 99, "preprocessor_config.json: patch_size"],
    ["smolvlm", "text_config.model_type", "mistral", 'text_config.model_type: "mistral" is not supported'],
    ["internvl", "vision_config.norm_type", "rms_norm", 'norm_type: "rms_norm" is not supported'],
    ["internvl", "vision_config.use_qk_norm", true, "use_qk_norm: true is not supported"],
    ["internvl-original", "ps_version", "v1", 'ps_version: "v1" is not supported'],
  ])("%s with %s = %j is refused by name", async (name, key, value, cause) => {
    const opening = openCheckpoint(copyOf(name, { "config.json": { [key]: value } }));
    await expect(opening).rejects.toThrow(ModelError);
    await expect(opening).rejects.toThrow(cause);
  });

  test("image settings inside processor_config.json come first", async () => {
    const settings = JSON.parse(readFileSync(join(fixture("smolvlm"), "preprocessor_config.json"), "utf8"));
    const image_processor = { ...settings, image_mean: [0.1, 0.2, 0.3] };
    const { spec } = await openCheckpoint(copyOf("smolvlm", { "processor_config.json": { image_processor } }));
    expect(spec.tower?.mean).toEqual([0.1, 0.2, 0.3]);
  });

  test("Llama 3's scaling keeps short waves and slows long ones", async () => {
    const frequenciesWith = async (rope_scaling: object | null) => {
      const config = { head_dim: 64, rope_theta: 500_000, rope_parameters: null, rope_scaling };
      return (await openCheckpoint(copyOf("llama", { "config.json": config }))).spec.decoder.ropeFrequencies;
    };
    const plain = await frequenciesWith(null);
    const scaling = { factor: 32, low_freq_factor: 1, high_freq_factor: 4, original_max_position_embeddings: 8192 };
    const scaled = await frequenciesWith({ rope_type: "llama3", ...scaling });
    expect(scaled.slice(0, 15)).toEqual(plain.slice(0, 15));
    expect(scaled[16]).toBeCloseTo(4.2956e-4, 8);
    expect(scaled.slice(18)).toEqual(plain.slice(18).map((frequency) => frequency / 32));
    expect(scaled.map(Math.fround)).toEqual(scaled);
  });
});

describe.skipIf(!process.env.DOCHOP_DATA)("published Qwen files", () => {
  const published = (name: string) => join(process.env.DOCHOP_DATA ?? "", "models", name);
  const specOf = async (name: string) => {
    const folder = storing(copyOf("llama"));
    cpSync(published(name), folder, { recursive: true });
    return (await openCheckpoint(folder)).spec;
  };

  test("Qwen3.5-0.8B", async () => {
    const { decoder, tower } = await specOf("qwen3.5-0.8b");
    expect(decoder).toMatchObject({ width: 1024, headWidth: 256, tiedHead: true, outputGate: true, normOffset: 1 });
    expect(decoder.layers).toEqual(Array(6).fill(["delta", "delta", "delta", "attention"]).flat());
    expect(decoder.ropeAxes.join("")).toBe(`${"012".repeat(10)}01`);
    expect(decoder.delta).toEqual({ keyHeads: 16, valueHeads: 16, keyWidth: 128, valueWidth: 128, convolutionTaps: 4 });
    expect(tower).toMatchObject({ kind: "qwen", imageToken: 248056, depth: 12, grid: 48, merge: 2, deepStack: [] });
  });

  test("Qwen3-VL-4B", async () => {
    const { decoder, tower } = await specOf("qwen3-vl-4b");
    expect(decoder).toMatchObject({ kvHeads: 8, headWidth: 128, queryKeyNorm: true, outputGate: false, normOffset: 0 });
    expect(decoder.ropeAxes.join("")).toBe(`${"012".repeat(20)}0000`);
    expect(decoder.ropeFrequencies[32]).toBeCloseTo(1 / Math.sqrt(5e6), 9);
    expect(tower?.deepStack).toEqual([5, 11, 17]);
  });

  test.each([
    ["qwen3.5", "qwen3.5-0.8b", "chat_template.jinja", "<think>\n\n</think>\n\n"],
    ["qwen3-vl", "qwen3-vl-4b", "chat_template.json", ""],
  ])("%s's template renders every turn", async (tiny, name, file, thought) => {
    const folder = copyOf(tiny);
    cpSync(join(published(name), file), join(folder, file));
    const processor = await (await openCheckpoint(folder)).loadProcessor();
    const image = processor.planImage({ width: 64, height: 64 });
    const turns = processor.turns([
      { role: "system", content: "Read." },
      {
        role: "user",
        content: [
          { type: "image", image },
          { type: "text", text: "Sum?" },
        ],
      },
      { role: "assistant", content: "3" },
      { role: "user", content: "Twice?" },
      { role: "assistant", content: "6" },
    ]);
    const start = "system\nRead.\nuser\nSum?\nassistant\n";
    expect(turns.map(({ prompt, completion }) => [processor.decode(prompt), processor.decode(completion)])).toEqual([
      [start + thought, "3"],
      [`${start}3\nuser\nTwice?\nassistant\n${thought}`, "6"],
    ]);
  });
});
