import { join } from "node:path";
import sharp from "sharp";
import { describe, expect, test } from "vitest";
import { readImage, readImageSize } from "../../lib/documents/image.ts";
import { InputError } from "../../lib/errors.ts";

function imageOf(width: number, height: number, channels: 1 | 2 | 3 | 4, values: number[]) {
  return sharp(Uint8Array.from(values), { raw: { width, height, channels } });
}

const mean = (values: Uint8Array) => values.reduce((sum, value) => sum + value, 0) / values.length;
const ramp = () =>
  imageOf(
    64,
    64,
    3,
    Array.from({ length: 64 * 64 * 3 }, (_, index) => (index * 37) % 251),
  );

test.each([
  [1, "123/456"],
  [2, "321/654"],
  [3, "654/321"],
  [4, "456/123"],
  [5, "14/25/36"],
  [6, "41/52/63"],
  [7, "63/52/41"],
  [8, "36/25/14"],
])("EXIF orientation %i reads as %s", async (orientation, picture) => {
  const file = await imageOf(3, 2, 1, [1, 2, 3, 4, 5, 6]).withMetadata({ orientation }).png().toBuffer();
  const rows = picture.split("/");
  const { data, ...size } = await readImage(file);
  expect(size).toEqual({ width: 6 / rows.length, height: rows.length });
  expect(data.filter((_, index) => index % 3 === 0).join("")).toBe(rows.join(""));
  expect(await readImageSize(file)).toEqual(size);
});

const glass = () => imageOf(2, 1, 4, [200, 0, 0, 255, 0, 0, 0, 0]);

test.each([
  ["RGBA", glass().png(), [200, 0, 0]],
  ["a palette", glass().png({ palette: true }), [200, 0, 0]],
  ["16-bit RGBA", glass().toColourspace("rgb16").png(), [200, 0, 0]],
  ["grey", imageOf(2, 1, 2, [90, 255, 0, 0]).toColourspace("b-w").png(), [90, 90, 90]],
  ["16-bit grey", imageOf(2, 1, 2, [90, 255, 0, 0]).toColourspace("grey16").png(), [90, 90, 90]],
])("%s with transparency becomes RGB on white", async (_, image, colour) => {
  expect([...(await readImage(await image.toBuffer())).data]).toEqual([...colour, 255, 255, 255]);
});

test("CMYK keeps its colours", async () => {
  const file = await imageOf(1, 1, 3, [200, 60, 60]).toColourspace("cmyk").jpeg().toBuffer();
  const { data } = await readImage(file);
  expect([...data].map((value) => value > 128)).toEqual([true, false, false]);
});

test("a colour profile is not applied", async () => {
  const file = await imageOf(1, 1, 3, [255, 0, 0]).withIccProfile("p3").png().toBuffer();
  const storedInP3 = [234, 51, 34];
  expect([...(await readImage(file)).data]).toEqual(storedInP3);
});

test.each(["jpeg", "png"] as const)("a truncated %s is refused", async (format) => {
  const file = await ramp().toFormat(format).toBuffer();
  await expect(readImage(file.subarray(0, Math.floor(file.length * 0.7)))).rejects.toThrow(InputError);
});

test.each([readImage, readImageSize])("%o names the file and the cause", async (read) => {
  await expect(read("no/such.png")).rejects.toThrow(/no\/such\.png.*no such file/);
  await expect(read(Buffer.from("not a picture"))).rejects.toThrow(/of 13 bytes.*unsupported image format/);
  await expect(read(new Uint8Array())).rejects.toThrow(InputError);
  const page = await ramp().png().toBuffer();
  const pages = await sharp([page, page], { join: { animated: true } })
    .tiff()
    .toBuffer();
  await expect(read(pages)).rejects.toThrow("it has 2 pages");
});

describe.skipIf(!process.env.DOCHOP_DATA)("awkward public files", () => {
  const pathOf = (name: string) => join(process.env.DOCHOP_DATA ?? "", "formats", name);

  test.each([
    ["exif-5-mirrored.jpg", 1200, 1800],
    ["exif-6-rotated.jpg", 1200, 1800],
    ["fax-g4-orientation-6.tif", 590, 88],
    ["bilevel.tif", 640, 480],
    ["palette-transparent.png", 32, 32],
    ["rgba-16bit.png", 32, 32],
  ])("%s is %i × %i", async (name, width, height) => {
    const { data, ...size } = await readImage(pathOf(name));
    expect(size).toEqual({ width, height });
    expect(data).toHaveLength(width * height * 3);
  });

  test("16-bit grey is scaled, not clipped", async () => {
    expect(mean((await readImage(pathOf("grey-16bit.png"))).data)).toBeCloseTo(144, 0);
  });

  test("the CMYK map is as light as its palette twin", async () => {
    const [cmyk, palette] = [await readImage(pathOf("cmyk.jpg")), await readImage(pathOf("palette.png"))];
    expect(Math.abs(mean(cmyk.data) - mean(palette.data))).toBeLessThan(5);
  });

  test.each(["fax-g4-multi.tif", "multipage-sizes.tif"])("%s loses no page in silence", async (name) => {
    await expect(readImage(pathOf(name))).rejects.toThrow(new RegExp(`${name}: it has 3 pages`));
  });
});
