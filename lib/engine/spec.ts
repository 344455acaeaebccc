/** What the engine needs to know of a checkpoint, in terms that no model family owns. Mirrors native/models/spec.h. */

export interface ModelSpec {
  decoder: DecoderSpec;
  /** Absent for a text-only model. */
  tower?: TowerSpec;
}

export interface DecoderSpec {
  /** The module that holds `embed_tokens`, `layers` and `norm`, such as `model.text_model`. */
  prefix: string;
  /** What mixes tokens in each layer: softmax attention or Gated DeltaNet. */
  layers: ("attention" | "delta")[];
  vocabulary: number;
  width: number;
  mlpWidth: number;
  /** The head is `embed_tokens`, and there is no `lm_head.weight`. */
  tiedHead: boolean;
  normEpsilon: number;
  /** RMSNorm scales by `normOffset + weight`. */
  normOffset: number;
  heads: number;
  kvHeads: number;
  headWidth: number;
  queryKeyNorm: boolean;
  /** `q_proj` also emits a sigmoid gate for each head's output. */
  outputGate: boolean;
  /** Radians per position, for each rotated pair of a head's values. */
  ropeFrequencies: number[];
  /** The position that each frequency reads: 0 time, 1 row, 2 column. */
  ropeAxes: number[];
  delta?: DeltaSpec;
}

export interface DeltaSpec {
  keyHeads: number;
  valueHeads: number;
  keyWidth: number;
  valueWidth: number;
  convolutionTaps: number;
}

export interface TowerSpec {
  /** `siglip` and `intern` cut each view into square tiles; `qwen` takes a view whole and gives it 2-D positions. */
  kind: "siglip" | "qwen" | "intern";
  /** The placeholder that an image's features replace. */
  imageToken: number;
  depth: number;
  width: number;
  mlpWidth: number;
  heads: number;
  normEpsilon: number;
  /** A patch's side, in pixels. */
  patch: number;
  /** The side of the learned position table, in patches. A tile is this large. */
  grid: number;
  /** A token is `merge` × `merge` patches. */
  merge: number;
  /** Per channel, for pixels scaled to [0, 1]. */
  mean: number[];
  std: number[];
  /** The blocks whose output is also added after the decoder's first layers. */
  deepStack: number[];
}

/** Where one tensor lies on disk. */
export interface StoredTensor {
  /** Its name in transformers' loaded model, which is also PEFT's, whatever the file calls it. */
  name: string;
  file: string;
  /** In bytes from the start of the file. */
  offset: number;
  dtype: "F32" | "F16" | "BF16";
  shape: number[];
}

export interface Size {
  width: number;
  height: number;
}

/** 8-bit RGB, row by row. */
export interface Pixels extends Size {
  data: Uint8Array;
}

/** How a picture becomes the views that the tower sees. */
export interface ImagePlan {
  filter: "bicubic" | "lanczos";
  /** Each step resizes the original or the previous step's result. Those marked `view` go to the tower, in order. */
  steps: (Size & { from: "original" | "previous"; view: boolean })[];
}
