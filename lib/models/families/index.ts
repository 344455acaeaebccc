/** The families that dochop runs, by their config's `model_type`. */
import { z } from "zod";
import { ModelError } from "../../errors.ts";
import { type ModelFiles, readJson } from "../files.ts";
import type { Architecture, Family } from "./family.ts";
import { internVl } from "./internvl.ts";
import { internVlChat } from "./internvl-chat.ts";
import { qwen3Vl, qwen35 } from "./qwen.ts";
import { smolVlm } from "./smolvlm.ts";
import { textOnly } from "./text.ts";

const FAMILIES = new Map<string, Family>([
  ["idefics3", smolVlm],
  ["smolvlm", smolVlm],
  ["qwen3_5", qwen35],
  ["qwen3_vl", qwen3Vl],
  ["internvl", internVl],
  ["internvl_chat", internVlChat],
  ["qwen3", textOnly],
  ["llama", textOnly],
]);

const unquantised = z.null({ error: "quantised checkpoints are not supported; use the original" }).optional();
// MLX's converter writes `quantization`.
const Config = z.object({ model_type: z.string(), quantization_config: unquantised, quantization: unquantised });

export async function readArchitecture(files: ModelFiles): Promise<{ family: string; architecture: Architecture }> {
  const { model_type } = await readJson(files, "config.json", Config);
  const read = FAMILIES.get(model_type);
  if (!read) {
    const known = [...FAMILIES.keys()].join(", ");
    throw new ModelError(`${files.id}: model_type "${model_type}" is not supported, only ${known}.`);
  }
  return { family: model_type, architecture: await read(files) };
}
