/** Every page of every kind of document. */
import { mkdirSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import sharp from "sharp";
import { describe, expect, test } from "vitest";
import { listDocuments } from "../../lib/documents/files.ts";
import { readImage } from "../../lib/documents/image.ts";
import { readPages } from "../../lib/documents/pages.ts";
import { folderWith } from "../derive/support.ts";
import { pdfOf } from "./support.ts";

async function pagesOf(file, options) {
  const pages = [];
  for await (const page of readPages(file, options)) pages.push({ ...page, ...(await readImage(page.image)) });
  return pages;
}
const fileOf = async (bytes) => join(await folderWith({ file: bytes }), "file");
const sizes = (pages) => pages.map(({ width, height }) => `${width}x${height}`);
const ink = ({ data }) => data.filter((value) => value < 128).length / 3;

test("a small receipt on a large page is cut out whole, and a full page is left alone", async () => {
  const file = await fileOf(
    pdfOf(
      [[72, 72, 144, 288]],
      [],
      [
        [20, 20, 5, 5],
        [560, 800, 5, 5],
      ],
    ),
  );
  const [trimmed, whole] = [await pagesOf(file), await pagesOf(file, { trim: false })];
  expect(sizes(whole)).toEqual(Array(3).fill("1653x2339"));
  expect(trimmed.map(({ blank }) => blank)).toEqual([false, true, false]);
  expect(trimmed.map(({ width }) => width < 520)).toEqual([true, false, false]);
  expect([...whole[0].data.subarray(3 * (300 * 1653 + 300)).slice(0, 3)]).toEqual([255, 0, 0]);
  expect(trimmed.map(ink)).toEqual(whole.map(ink));
  expect((await pagesOf(file, { only: 3 })).map(({ number }) => number)).toEqual([3]);
  await expect(pagesOf(file, { only: 4 })).rejects.toThrow("it has 3 page(s)");
});

test("an ordinary image is passed on untouched", async () => {
  const file = await fileOf(
    await sharp({ create: { width: 900, height: 600, channels: 3, background: "grey" } })
      .jpeg()
      .toBuffer(),
  );
  expect((await pagesOf(file))[0].image).toBe(file);
});

test.each([
  ["", "is empty"],
  ["%PDF-1.4 and no more", "is damaged"],
  ["words", "unsupported image format"],
])("%j is refused", async (text, cause) => {
  await expect(pagesOf(await fileOf(text))).rejects.toThrow(cause);
});

test("a folder gives its documents in natural order, each once", async () => {
  const folder = await folderWith({ "10.PDF": "", "2.jpg": "", "._2.jpg": "", "notes.txt": "" });
  for (const name of ["more", ".hidden"]) {
    mkdirSync(join(folder, name));
    writeFileSync(join(folder, name, "a.tiff"), "");
  }
  const found = await listDocuments([folder, join(folder, "2.jpg")]);
  expect(found.map((file) => relative(folder, file))).toEqual(["2.jpg", "10.PDF", "more/a.tiff"]);
  await expect(listDocuments([join(folder, "typo")])).rejects.toThrow("Cannot find");
});

describe.skipIf(!process.env.DOCHOP_DATA)("awkward files", () => {
  const read = (name, options) => pagesOf(join(process.env.DOCHOP_DATA, "formats", name), { trim: false, ...options });

  test.each([
    ["fax-g4-multi.tif", Array(3).fill("3307x4677")],
    ["fax-g4-orientation-6.tif", ["590x88"]],
    ["multipage-sizes.tif", ["10x10", "10x10", "20x20"]],
    ["exif-6-rotated.jpg", ["1200x1800"]],
  ])("%s has the pages %j", async (name, expected) => {
    expect(sizes(await read(name))).toEqual(expected);
  });

  test.each([
    ["arabic-rotated.pdf", 4],
    ["font-no-unicode-map.pdf", 1],
    ["form-fields.pdf", 1],
    ["scan-four-directions.pdf", 4],
    ["scan-jbig2.pdf", 1],
    ["scan-rotate-skew.pdf", 1],
    ["table-rotated.pdf", 1],
    ["two-columns.pdf", 3],
  ])("%s has %d page(s) with marks on them", async (name, count) => {
    expect((await read(name)).map(({ blank }) => blank)).toEqual(Array(count).fill(false));
  });

  test("a password opens its PDF, and locks no other", async () => {
    await expect(read("password.pdf")).rejects.toThrow("needs a password");
    await expect(read("password.pdf", { password: "wrong" })).rejects.toThrow("needs another password");
    for (const name of ["password.pdf", "form-fields.pdf"])
      expect(await read(name, { password: "openpassword" })).toHaveLength(1);
  });
});
