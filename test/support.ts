/** What the tests of the engine and of training share. */
import { expect } from "vitest";

export const families = ["smolvlm", "qwen3.5", "qwen3-vl", "internvl", "qwen3", "llama"];

export const batching = { tokens: 2048, checkpointing: false, dropout: 0, dropoutKey: [] };
export const plainSoftmax = { temperature: 1, topK: 0, topP: 1, banned: [] };

export function differences(actual, expected) {
  const [a, b] = [actual, expected].map((values) => Array.from(values).flat(3));
  expect(a.length).toBe(b.length);
  expect(a.length).toBeGreaterThan(0);
  return a.map((value, index) => Math.abs(value - b[index]));
}

export function largestGap(actual, expected) {
  return differences(actual, expected).reduce((a, b) => Math.max(a, b));
}

/** The length of the difference, over the length of what was expected. */
export function relativeGap(actual, expected) {
  const length = (values) => Math.sqrt(values.reduce((sum, value) => sum + value * value, 0));
  return length(differences(actual, expected)) / length(expected);
}
