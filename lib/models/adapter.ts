/** A LoRA adapter, loaded for one model. Any number can share that model's weights. */
import { isAbsolute } from "node:path";
import { call } from "../engine/engine.ts";
import type { AdapterHandle, Module } from "../engine/native.ts";
import { EngineError, InputError, ModelError } from "../errors.ts";
import { fingerprintOf } from "./fingerprint.ts";
import type { Model } from "./model.ts";
import { type StoredAdapter, writeAdapter } from "./peft.ts";
import { bytesOf } from "./safetensors.ts";

export interface AdapterSettings {
  rank: number;
  alpha: number;
  /** Adapt the vision tower and the connector too, not only the decoder. */
  vision: boolean;
  seed: number;
}

interface Layer extends Module {
  rank: number;
  alpha: number;
}

export class Adapter {
  /** The pixel budget that it was trained with, which applies wherever it is used. */
  maxPixels: number | undefined;
  /** Recorded for PEFT. Dropout applies only in training. */
  dropout = 0;

  private constructor(
    readonly model: Model,
    readonly handle: AdapterHandle,
    readonly layers: readonly Layer[],
  ) {}

  /** It has no effect until it is trained. */
  static create(model: Model, { rank, alpha, vision, seed }: AdapterSettings): Promise<Adapter> {
    if (vision && !model.checkpoint.spec.tower) throw new InputError(`${model.id} has no vision tower to adapt.`);
    const modules = model.modules.filter(({ inTower }) => vision || !inTower);
    return Adapter.#allocate(
      model,
      modules.map((module) => ({ ...module, rank, alpha })),
      seed,
    );
  }

  static async from(model: Model, stored: StoredAdapter): Promise<Adapter> {
    const refuse = (cause: string) =>
      new ModelError(
        `This adapter was trained on ${stored.base.id ?? "another model"}, and does not fit ${model.id}: ${cause}.`,
      );
    if (!(await mayBeBase(model, stored.base))) throw refuse("their weights differ");
    const modules = new Map(model.modules.map((module) => [module.name, module]));
    const layers = stored.factors.map(({ module: name, alpha, a, b }) => {
      const module = modules.get(name);
      if (!module) throw refuse(`${name} is not one of the linear layers that can be adapted`);
      const [rank = 0] = a.shape;
      if (`${a.shape},${b.shape}` !== `${[rank, module.inputs, module.outputs, rank]}`)
        throw refuse(`${name} has another shape`);
      return { ...module, rank, alpha };
    });

    const adapter = await Adapter.#allocate(model, layers, 0);
    const bytes = Buffer.concat(stored.factors.flatMap(({ a, b }) => [a.data, b.data]).map(bytesOf));
    await adapter.write("weights", new Float32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4));
    return Object.assign(adapter, { maxPixels: stored.maxPixels, dropout: stored.dropout });
  }

  static async #allocate(model: Model, layers: readonly Layer[], seed: number): Promise<Adapter> {
    const targets = layers.map(({ name, rank, alpha }) => ({ module: name, rank, scale: alpha / rank }));
    return new Adapter(model, await call("createAdapter", { model: model.handle, targets, seed }), layers);
  }

  get adaptsTower(): boolean {
    return this.layers.some(({ inTower }) => inTower);
  }

  /** With the same weights, and no training state. */
  async copy(): Promise<Adapter> {
    const copy = await Adapter.#allocate(this.model, this.layers, 0);
    await copy.write("weights", await this.read("weights"));
    return Object.assign(copy, { maxPixels: this.maxPixels, dropout: this.dropout });
  }

  read(tensor: "weights" | "moments" | "gradient"): Promise<Float32Array> {
    return call("readAdapter", { adapter: this.handle, tensor });
  }

  write(tensor: "weights" | "moments", values: Float32Array): Promise<void> {
    return call("writeAdapter", { adapter: this.handle, tensor, values });
  }

  /** A flat tensor, cut into each layer's two factors. */
  split(values: Float32Array): StoredAdapter["factors"] {
    let offset = 0;
    const next = (rows: number, columns: number) => {
      offset += rows * columns;
      return { shape: [rows, columns], data: values.subarray(offset - rows * columns, offset) };
    };
    return this.layers.map(({ name, rank, alpha, inputs, outputs }) => ({
      module: name,
      alpha,
      a: next(rank, inputs),
      b: next(outputs, rank),
    }));
  }

  /** Writes it in PEFT's format. */
  async save(folder: string): Promise<void> {
    const { id, revision, tensors } = this.model.checkpoint;
    const weights = await this.read("weights");
    if (!weights.every(Number.isFinite))
      throw new EngineError("the adapter's weights are not finite: try a lower learning rate");
    await writeAdapter(folder, {
      base: { id, revision, fingerprint: await fingerprintOf(tensors) },
      maxPixels: this.maxPixels,
      dropout: this.dropout,
      factors: this.split(weights),
    });
  }

  [Symbol.asyncDispose](): Promise<void> {
    return call("disposeAdapter", { adapter: this.handle });
  }
}

/** PEFT records only a name. Two hub ids can be compared, but a folder may hold any model. */
async function mayBeBase({ checkpoint }: Model, { id, fingerprint }: StoredAdapter["base"]): Promise<boolean> {
  if (fingerprint) return fingerprint === (await fingerprintOf(checkpoint.tensors));
  const isHubId = (name: string) => !isAbsolute(name) && /^\w[^/]*\/[^/]+$/.test(name);
  return !id || !isHubId(id) || !isHubId(checkpoint.id) || id.toLowerCase() === checkpoint.id.toLowerCase();
}
