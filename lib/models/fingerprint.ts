/** Tells one model's weights from another's, wherever they lie and whatever they are called. */
import { createHash } from "node:crypto";
import type { StoredTensor } from "../engine/spec.ts";
import { readLeadingFloats } from "./safetensors.ts";

const valuesPerTensor = 64;

/**
 * A hash of the first values of every matrix. Only their signs count, so that a copy in another number type agrees;
 * training or merging flips some of those thousands.
 */
export async function fingerprintOf(tensors: StoredTensor[]): Promise<string> {
  const matrices = tensors.filter(({ name, shape }) => shape.length === 2 && name !== "lm_head.weight");
  const hash = createHash("sha256");
  for (const matrix of matrices.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const values = await readLeadingFloats(matrix, valuesPerTensor);
    hash.update(matrix.name).update(Uint8Array.from(values, (value) => Number(value < 0 || Object.is(value, -0))));
  }
  return hash.digest("hex").slice(0, 32);
}
