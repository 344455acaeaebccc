/** What is past a limit is refused from its size or header alone. */
import { truncateSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import sharp from "sharp";
import { expect, test } from "vitest";
import { readExamples } from "../../lib/derive/examples.ts";
import { readSchema } from "../../lib/extract/schema.ts";
import { loadModel, parse } from "../../lib/index.ts";
import { limits } from "../../lib/limits.ts";
import { folderWith } from "../derive/support.ts";
import { pdfOf, rawPdf } from "../documents/support.ts";
import { fixture } from "../models/helpers.ts";

async function sparse(name, bytes) {
  const file = join(await folderWith({ [name]: "" }), name);
  truncateSync(file, bytes + 1);
  return file;
}

test("bytes", async () => {
  await expect(parse(await sparse("a.pdf", limits.documentBytes))).rejects.toThrow("limit is 1,000,000,000");
  await expect(readSchema(await sparse("a.yaml", limits.settingsBytes))).rejects.toThrow("limit is 1,000,000");
  await expect(readExamples(await sparse("a.csv", limits.tableBytes))).rejects.toThrow("limit is 500,000,000");
});

test("pixels, characters and pictures", async () => {
  const png = await sharp({ create: { width: 1, height: 1, channels: 3, background: "red" } })
    .png()
    .toBuffer();
  for (const at of [16, 20]) png.writeUInt32BE(16_000, at);
  png.writeUInt32BE(crc32(png.subarray(12, 29)), 29);
  await expect(parse(png)).rejects.toThrow("256,000,000 pixels, and the limit is 250,000,000");
  await using model = await loadModel({ model: fixture("smolvlm") });
  await expect(model.generate([{ type: "image", image: png }])).rejects.toThrow("256,000,000 pixels");
  await expect(model.generate("a".repeat(1e8))).rejects.toThrow("characters of text do not fit");
});

test("pages, words and fields", async () => {
  await expect(parse(pdfOf(...Array(limits.pages + 1).fill([])))).rejects.toThrow("10,001 pages");
  const lines = Array.from(
    { length: 260 },
    (_, line) => `BT /F 1 Tf 5 ${5 + 1.5 * line} Td (${"a ".repeat(200)}) Tj ET`,
  );
  await expect(parse(rawPdf(lines.join("\n"), "<</Type/Font/Subtype/Type1/BaseFont/Courier>>"))).rejects.toThrow(
    "52,000 words on page 1",
  );
  await expect(readSchema(Array(limits.fields + 1).fill({}))).rejects.toThrow("501 fields");
});
