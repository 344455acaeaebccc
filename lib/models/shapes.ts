/** A model's architecture without its weights, for planning and benchmarks. The usual models need no download. */
import type { ModelSpec } from "../engine/spec.ts";
import { readArchitecture } from "./families/index.ts";
import { openFiles } from "./files.ts";
import type { HubOptions } from "./hub.ts";

export async function readShapes(model: string, options: HubOptions = {}): Promise<ModelSpec> {
  return builtInShapes.get(model) ?? (await readArchitecture(await openFiles(model, options))).architecture.spec;
}

const halves = [0.5, 0.5, 0.5];
const tower = { normEpsilon: 1e-6, patch: 16, mean: halves, std: halves, deepStack: [] };
const smallTower = { depth: 12, width: 768, mlpWidth: 3072, heads: 12 };
const largeTower = { depth: 24, width: 1024, mlpWidth: 4096, heads: 16 };

function frequencies(base: number, pairs = 32): number[] {
  return Array.from({ length: pairs }, (_, pair) => base ** (-pair / pairs));
}

function qwen35(layers: number, width: number, mlpWidth: number, heads: number, vision: typeof smallTower): ModelSpec {
  return {
    decoder: {
      prefix: "model.language_model",
      layers: Array.from({ length: layers }, (_, layer) => (layer % 4 === 3 ? "attention" : "delta")),
      vocabulary: 248_320,
      width,
      mlpWidth,
      tiedHead: true,
      normEpsilon: 1e-6,
      normOffset: 1,
      heads,
      kvHeads: heads / 4,
      headWidth: 256,
      queryKeyNorm: true,
      outputGate: true,
      ropeFrequencies: frequencies(1e7),
      ropeAxes: Array.from({ length: 32 }, (_, pair) => pair % 3),
      delta: { keyHeads: 16, valueHeads: 2 * heads, keyWidth: 128, valueWidth: 128, convolutionTaps: 4 },
    },
    tower: { ...tower, ...vision, kind: "qwen", imageToken: 248_056, grid: 48, merge: 2 },
  };
}

const smolVlm500M: ModelSpec = {
  decoder: {
    prefix: "model.text_model",
    layers: Array(32).fill("attention"),
    vocabulary: 49_280,
    width: 960,
    mlpWidth: 2560,
    tiedHead: false,
    normEpsilon: 1e-5,
    normOffset: 0,
    heads: 15,
    kvHeads: 5,
    headWidth: 64,
    queryKeyNorm: false,
    outputGate: false,
    ropeFrequencies: frequencies(1e5),
    ropeAxes: Array(32).fill(0),
  },
  tower: { ...tower, ...smallTower, kind: "siglip", imageToken: 49_190, grid: 32, merge: 4 },
};

const qwen3Vl8B: ModelSpec = {
  decoder: {
    prefix: "model.language_model",
    layers: Array(36).fill("attention"),
    vocabulary: 151_936,
    width: 4096,
    mlpWidth: 12_288,
    tiedHead: false,
    normEpsilon: 1e-6,
    normOffset: 0,
    heads: 32,
    kvHeads: 8,
    headWidth: 128,
    queryKeyNorm: true,
    outputGate: false,
    ropeFrequencies: frequencies(5e6, 64),
    ropeAxes: Array.from({ length: 64 }, (_, pair) => (pair < 60 ? pair % 3 : 0)),
  },
  tower: {
    ...tower,
    depth: 27,
    width: 1152,
    mlpWidth: 4304,
    heads: 16,
    deepStack: [8, 16, 24],
    kind: "qwen",
    imageToken: 151_655,
    grid: 48,
    merge: 2,
  },
};

export const builtInShapes = new Map([
  ["HuggingFaceTB/SmolVLM-500M-Instruct", smolVlm500M],
  ["Qwen/Qwen3.5-0.8B", qwen35(24, 1024, 3584, 8, smallTower)],
  ["Qwen/Qwen3.5-2B", qwen35(24, 2048, 6144, 8, largeTower)],
  ["Qwen/Qwen3.5-4B", qwen35(32, 2560, 9216, 16, largeTower)],
  ["Qwen/Qwen3-VL-8B-Instruct", qwen3Vl8B],
]);
