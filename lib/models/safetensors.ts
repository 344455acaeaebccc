/** The safetensors format: an 8-byte length, a JSON header of that length, then every tensor's bytes without a gap. */
import { type FileHandle, open } from "node:fs/promises";
import { z } from "zod";
import type { StoredTensor } from "../engine/spec.ts";
import { ModelError, messageOf } from "../errors.ts";
import { parseJson } from "../validate.ts";

export interface FloatTensor {
  name: string;
  shape: number[];
  data: Float32Array;
}

const LENGTH_BYTES = 8;
const MAX_HEADER_BYTES = 100_000_000;
const ELEMENT_BYTES = { F32: 4, F16: 2, BF16: 2 };

const natural = z.int().nonnegative();
const Entry = z.object({
  dtype: z.enum(["F32", "F16", "BF16"], { error: ({ input }) => `${input} is not supported, only F32, F16 and BF16` }),
  shape: z.array(natural),
  data_offsets: z.tuple([natural, natural]),
});
const Header = z
  .record(z.string(), z.unknown())
  .transform(({ __metadata__, ...entries }) => entries)
  .pipe(z.record(z.string(), Entry));

/** Reads the header alone. Every tensor returned lies inside the file, and they come in the file's order. */
export async function readTensors(file: string): Promise<StoredTensor[]> {
  const { text, start, size } = await readHeader(file);
  const entries = Object.entries(parseJson(Header, text, `The header of ${file}`, ModelError));
  entries.sort(([, { data_offsets: a }], [, { data_offsets: b }]) => a[0] - b[0] || a[1] - b[1]);

  let covered = 0;
  const tensors = entries.map(([name, { dtype, shape, data_offsets }]) => {
    const [from, to] = data_offsets;
    const bytes = byteLength({ dtype, shape });
    if (to - from !== bytes) throw damaged(file, `${name} has ${to - from} bytes, but its shape needs ${bytes}`);
    if (from < covered) throw damaged(file, `${name} overlaps the tensor before it`);
    if (from > covered) throw damaged(file, `there is a gap before ${name}`);
    covered = to;
    return { name, file, offset: start + from, dtype, shape };
  });
  if (size < start + covered) throw damaged(file, `it is truncated, at ${size} of ${start + covered} bytes`);
  if (size > start + covered) throw damaged(file, `${size - start - covered} bytes follow its last tensor`);
  return tensors;
}

/** Every tensor's values, as floats. For small files: adapters and training state. */
export async function readFloats(file: string): Promise<{ tensors: FloatTensor[]; metadata: Record<string, string> }> {
  const tensors: FloatTensor[] = [];
  for (const tensor of await readTensors(file)) {
    tensors.push({ name: tensor.name, shape: tensor.shape, data: await readLeadingFloats(tensor) });
  }
  return { tensors, metadata: JSON.parse((await readHeader(file)).text).__metadata__ ?? {} };
}

export async function readLeadingFloats(tensor: StoredTensor, count = Number.POSITIVE_INFINITY): Promise<Float32Array> {
  await using handle = await open(tensor.file);
  const { buffer } = await readAt(
    handle,
    tensor.offset,
    Math.min(byteLength(tensor), count * ELEMENT_BYTES[tensor.dtype]),
  );
  if (tensor.dtype === "F32") return new Float32Array(buffer);
  const halves = new Uint16Array(buffer);
  if (tensor.dtype === "F16") return Float32Array.from(halves, fromHalf);
  return new Float32Array(new Uint32Array(halves).map((bits) => bits << 16).buffer);
}

function fromHalf(bits: number): number {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, (bits & 1023) / 1024];
  if (exponent === 31) return fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY;
  return sign * (exponent ? 1 + fraction : 2 * fraction) * 2 ** (exponent - 15);
}

export function encodeTensors(tensors: FloatTensor[], metadata?: Record<string, string>): Buffer {
  for (const { name, shape, data } of tensors) {
    if (data.byteLength !== byteLength({ dtype: "F32", shape })) {
      throw new ModelError(`${name} has ${data.length} values, which do not fill the shape [${shape.join(", ")}].`);
    }
  }
  const header = encodeHeader(
    tensors.map((tensor) => ({ ...tensor, dtype: "F32" })),
    metadata,
  );
  return Buffer.concat([header, ...tensors.map(({ data }) => bytesOf(data))]);
}

/** All that comes before the tensors' bytes. */
export function encodeHeader(
  tensors: Pick<StoredTensor, "name" | "dtype" | "shape">[],
  metadata?: Record<string, string>,
): Buffer {
  const entries: Record<string, z.infer<typeof Entry>> = {};
  let offset = 0;
  for (const { name, dtype, shape } of tensors) {
    if (name in entries) throw new ModelError(`Two tensors are named ${name}.`);
    const end = offset + byteLength({ dtype, shape });
    entries[name] = { dtype, shape, data_offsets: [offset, end] };
    offset = end;
  }

  const json = JSON.stringify({ __metadata__: metadata, ...entries });
  // Spaces pad the header, so that the tensors can be mapped at aligned addresses.
  const header = Buffer.alloc(LENGTH_BYTES + Math.ceil(Buffer.byteLength(json) / 8) * 8, " ");
  header.writeBigUInt64LE(BigInt(header.length - LENGTH_BYTES));
  header.write(json, LENGTH_BYTES);
  return header;
}

export function bytesOf(values: Float32Array): Uint8Array {
  return new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
}

export function byteLength({ dtype, shape }: Pick<StoredTensor, "dtype" | "shape">): number {
  return shape.reduce((bytes, side) => bytes * side, ELEMENT_BYTES[dtype]);
}

async function readHeader(file: string): Promise<{ text: string; start: number; size: number }> {
  const handle = await open(file).catch((error: unknown) => {
    throw new ModelError(`Cannot read ${file}: ${messageOf(error)}`);
  });
  try {
    const { size } = await handle.stat();
    const length = Number((await readAt(handle, 0, LENGTH_BYTES)).readBigUInt64LE());
    if (length > MAX_HEADER_BYTES) throw new ModelError(`${file} is not a safetensors file. Is it a Git LFS pointer?`);
    if (size < LENGTH_BYTES + length) throw damaged(file, "it is truncated within its header");
    return { text: (await readAt(handle, LENGTH_BYTES, length)).toString(), start: LENGTH_BYTES + length, size };
  } finally {
    await handle.close();
  }
}

async function readAt(handle: FileHandle, position: number, length: number): Promise<Buffer> {
  return (await handle.read(Buffer.alloc(length), 0, length, position)).buffer;
}

function damaged(file: string, cause: string): ModelError {
  return new ModelError(`${file} is damaged: ${cause}.`);
}
