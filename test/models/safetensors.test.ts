import { writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { ModelError } from "../../lib/errors.ts";
import { encodeTensors, readTensors } from "../../lib/models/safetensors.ts";
import { temporaryFolder } from "./helpers.ts";

function save(bytes: Uint8Array): string {
  const file = join(temporaryFolder(), "model.safetensors");
  writeFileSync(file, bytes);
  return file;
}

function fileOf(header: object | string, dataBytes: number): Buffer {
  const text = Buffer.from(typeof header === "string" ? header : JSON.stringify(header));
  return Buffer.concat([Buffer.from(BigUint64Array.of(BigInt(text.length)).buffer), text, Buffer.alloc(dataBytes)]);
}

const pair = (from: number, dtype = "F32") => ({ dtype, shape: [2], data_offsets: [from, from + 8] });

test("what is encoded is read back, aligned", async () => {
  const shapes = fc.array(fc.array(fc.nat(4), { maxLength: 3 }), { maxLength: 5 });
  const property = fc.property(shapes, async (shapes) => {
    const tensors = shapes.map((shape, index) => {
      const length = shape.reduce((product, side) => product * side, 1);
      return {
        name: `层.${index}`,
        shape,
        data: Float32Array.from({ length: length + 1 }, (_, i) => i / 3).subarray(1),
      };
    });
    const bytes = encodeTensors(tensors, { format: "pt" });
    const read = (await readTensors(save(bytes))).map(({ name, shape, offset }, index) => {
      const data = new Float32Array(Uint8Array.from(bytes).buffer, offset, tensors[index]?.data.length);
      return { name, shape, data };
    });
    expect(read).toEqual(tensors);
  });
  await fc.assert(property, { seed: 1, numRuns: 30 });
});

test.each([
  ["is truncated, at", fileOf({ a: pair(0) }, 7)],
  ["truncated within its header", fileOf({ a: pair(0) }, 8).subarray(0, 20)],
  ["truncated within its header", Buffer.of()],
  ["b overlaps", fileOf({ a: pair(0), b: pair(4) }, 12)],
  ["gap before b", fileOf({ a: pair(0), b: pair(12) }, 20)],
  ["4 bytes follow", fileOf({ a: pair(0) }, 12)],
  ["a has 8 bytes, but its shape needs 4", fileOf({ a: pair(0, "BF16") }, 8)],
  ["I32 is not supported", fileOf({ a: pair(0, "I32") }, 8)],
  ["is not JSON", fileOf("{", 0)],
  ["Git LFS pointer", Buffer.from("version https://git-lfs.github.com/spec/v1\n")],
])("refuses a file with: %s", async (cause, bytes) => {
  const reading = readTensors(save(bytes));
  await expect(reading).rejects.toThrow(ModelError);
  await expect(reading).rejects.toThrow(cause);
});

test("does not encode a wrong shape or a repeated name", () => {
  const tensor = { name: "a", shape: [2], data: new Float32Array(2) };
  expect(() => encodeTensors([{ ...tensor, shape: [3] }])).toThrow("do not fill the shape [3]");
  expect(() => encodeTensors([tensor, tensor])).toThrow("Two tensors are named a");
});
