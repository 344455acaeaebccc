/** Opens a published checkpoint as what the engine takes: a spec, and where each tensor lies. Reads no weights. */
import { z } from "zod";
import type { ModelSpec, StoredTensor } from "../engine/spec.ts";
import { ModelError } from "../errors.ts";
import type { Architecture } from "./families/family.ts";
import { readArchitecture } from "./families/index.ts";
import { type ModelFiles, openFiles, readJson, requireFile } from "./files.ts";
import { HUB_PATH, type HubOptions } from "./hub.ts";
import { Processor, readProcessorFiles } from "./processor.ts";
import { readTensors } from "./safetensors.ts";
import { loadTokenizer } from "./tokenizer.ts";

export interface Checkpoint {
  /** A hub id, or an absolute folder. */
  id: string;
  /** The hub's commit. A folder has none. */
  revision: string | undefined;
  folder: string;
  /** The config's `model_type`. */
  family: string;
  spec: ModelSpec;
  tensors: StoredTensor[];
  /** Builds the tokenizer, which is slow enough to do while the engine loads. Needs no network. */
  loadProcessor(): Promise<Processor>;
}

const WEIGHTS = "model.safetensors";
const INDEX = `${WEIGHTS}.index.json`;
const Index = z.object({ weight_map: z.record(z.string(), z.string().regex(HUB_PATH)) });

/** Multi-token prediction layers, and the rotary tables that old checkpoints saved. */
const UNUSED = /^(model\.)?mtp\.|\.rotary_emb\.inv_freq$/;

export async function openCheckpoint(idOrFolder: string, options: HubOptions = {}): Promise<Checkpoint> {
  const files = await openFiles(idOrFolder, options);
  // The weights come last, so that a model which cannot be used costs only its small files.
  const { family, architecture } = await readArchitecture(files);
  const processorFiles = await readProcessorFiles(files, architecture);
  const tensors = await readWeights(files, architecture);

  const { spec } = architecture;
  const storedHead = tensors.some(({ name }) => name === "lm_head.weight");
  const headless = !storedHead && !spec.decoder.tiedHead && architecture.mayLackHead === true;
  const tiedHead = headless || (!storedHead && spec.decoder.tiedHead);
  return {
    id: files.id,
    revision: files.revision,
    folder: files.folder,
    family,
    spec: { ...spec, decoder: { ...spec.decoder, tiedHead } },
    tensors,
    loadProcessor: async () =>
      new Processor({ ...processorFiles, id: files.id, architecture, headless, tokenizer: await loadTokenizer(files) }),
  };
}

async function readWeights(files: ModelFiles, { rename }: Architecture): Promise<StoredTensor[]> {
  const tensors = new Map<string, StoredTensor>();
  for (const shard of await listShards(files)) {
    const stored = await readTensors(await requireFile(files, shard));
    for (const tensor of stored.filter(({ name }) => !UNUSED.test(name)).flatMap(rename)) {
      if (tensors.has(tensor.name)) throw new ModelError(`${files.id} stores ${tensor.name} twice.`);
      tensors.set(tensor.name, tensor);
    }
  }
  return [...tensors.values()];
}

async function listShards(files: ModelFiles): Promise<string[]> {
  if ((await files.find(WEIGHTS)) || !(await files.find(INDEX))) return [WEIGHTS];
  const { weight_map } = await readJson(files, INDEX, Index);
  return [...new Set(Object.values(weight_map))].sort();
}
