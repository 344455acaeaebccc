/** What a model family must tell of a checkpoint. To add one, write a `Family` and list it in index.ts. */
import type { ImagePlan, ModelSpec, Size, StoredTensor } from "../../engine/spec.ts";
import type { ModelFiles } from "../files.ts";

/** Reads the configs, and refuses by name whatever the spec cannot express. */
export type Family = (files: ModelFiles) => Promise<Architecture>;

export interface Architecture {
  /** `tiedHead` is the config's word. A stored head overrides it. */
  spec: ModelSpec;
  maxPositions: number;
  /** The config's. Those of the generation config and the tokenizer are added to them. */
  stopTokens: number[];
  /** A stored tensor as transformers holds it in memory: under another name, perhaps, or in pieces. */
  rename(tensor: StoredTensor): StoredTensor[];
  /** Absent for a text-only model. */
  vision?: Vision;
  /** Replaces the checkpoint's own. */
  chatTemplate?: string;
  /** The family has embedding checkpoints, which need no output head. */
  mayLackHead?: boolean;
}

export interface Vision {
  /** What the chat template writes for an image, and the token that image features replace. */
  placeholder: string;
  /** Where video features have a token of their own. */
  videoPlaceholder?: string;
  /** `maxPixels` is infinite where there is no budget. */
  plan(size: Size, maxPixels: number): ImagePlan;
  /** The text that replaces the template's one placeholder. */
  expand(plan: ImagePlan): string;
}

/** Renames tensors by each rule in turn. */
export function renaming(...rules: [RegExp, string][]): Architecture["rename"] {
  return (tensor) => [{ ...tensor, name: rules.reduce((name, [from, to]) => name.replace(from, to), tensor.name) }];
}

export function areaOf({ width, height }: Size): number {
  return width * height;
}

export function viewsOf(plan: ImagePlan): Size[] {
  return plan.steps.filter(({ view }) => view);
}
