/** Where evidence stands on a page, and what follows when it stands nowhere. */
import { expect, test } from "vitest";
import { resultOf } from "../../lib/extract/field.ts";
import { Locator } from "../../lib/extract/locate.ts";

/** A word's box is [100 × column, 10 × line, …], so a place reads as "column line". */
function placesOf(page, ...evidence) {
  const words = page.flatMap((line, y) =>
    line.split(" ").map((text, x) => [text, 100 * x, 10 * y, 100 * x + 90, 10 * y + 8]),
  );
  return new Locator(words).boxesOf(evidence).map((box) => box && `${box[0] / 100} ${box[1] / 10}`);
}

test("a number is found by its value, and never within another", () => {
  const page = ["RM1,234.50 (12.00) 5.00SR", "1 234,60 15% 00123"];
  expect(placesOf(page, "1234.5", "-12", "5", "1234.60", "15%", "00123")).toEqual([
    "0 0",
    "1 0",
    "2 0",
    "0 1",
    "2 1",
    "3 1",
  ]);
  expect(placesOf(page, "234.50", "2.00", "123")).toEqual([null, null, null]);
});

test("repeated amounts take their own rows, in the column of the others", () => {
  expect(placesOf(["Tea 2.00 2.00", "Bun 1.00 3.00", "Tea 2.00 2.00"], "2.00", "3.00", "2.00")).toEqual([
    "2 0",
    "2 1",
    "2 2",
  ]);
});

test("text is found across words and lines, and a row needs all its cells", () => {
  expect(placesOf(["due 24 Apr", "2025 Bun 3"], "24 apr. 2025", "Bun | 3", "Bun | 4")).toEqual(["0 0", "1 1", null]);
});

test("evidence that OCR did not see keeps its value, but is not verified", () => {
  const reading = { evidence: ["7"], steps: [], answer: "7", confidence: 0.9, page: 2, boxes: [null] };
  const under = (check) => resultOf({ key: "n", description: "", type: "number" }, [{ ...reading, check }]);
  expect(under("rough")).toMatchObject({ value: 7, verified: false, reason: expect.stringContaining("page 2") });
  expect(under("exact")).toMatchObject({ value: null, verified: false });
  expect(under(undefined)).toMatchObject({ value: 7, verified: true, evidenceBoxes: [null] });
});
