/** The review page, in Chromium. */
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { readExamples } from "../../lib/derive/examples.ts";
import { serve, train } from "../../lib/index.ts";
import { folderWith } from "../derive/support.ts";
import { pdfOf, text } from "../documents/support.ts";
import { adapter, model, printed, schema } from "../extract/by-heart.ts";
import { markup, visit } from "./browser.ts";

async function open(options = {}) {
  const labels = await folderWith();
  const server = await serve({ model, port: 0, labels, ...options });
  onTestFinished(() => server[Symbol.asyncDispose]());
  return { ...(await visit(server.url)), data: join(labels, "pairs.jsonl") };
}

const upload = (name, buffer) => ({ name, mimeType: "application/pdf", buffer });

test("upload, extract, correct, save, and train on what was saved", async () => {
  const { page, faults, data } = await open();
  await page
    .getByLabel("Add documents")
    .setInputFiles([
      upload(`${markup}.pdf`, pdfOf(printed("4", "-9", "007", "RM25"))),
      upload("bad.pdf", Buffer.from("no")),
    ]);
  await page
    .getByLabel("Schema", { exact: true })
    .fill(JSON.stringify([schema[0], schema[2], { key: markup, description: markup }]));
  await page.getByRole("button", { name: "Extract" }).click();
  await page.getByText("unsupported image format").waitFor();
  const summary = (key) => page.locator(".summary", { has: page.getByText(key, { exact: true }) });
  await summary("a").click();
  const confidences = (await page.getByText(/^confidence/).allTextContents()).map((each) => Number(each.slice(11)));
  expect([confidences.length, confidences]).toEqual([3, confidences.toSorted((a, b) => a - b)]);
  await page.getByText("4 + -9 = -5").waitFor();
  await page.locator(".mark").nth(1).waitFor();

  // By mouse, -9 goes. By keyboard, the number two lines below it comes.
  await page.keyboard.press("c");
  await page.locator('.word[title="-9"]').click();
  for (const key of ["ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  await page.getByRole("button", { name: "Save 29" }).waitFor();
  await page.getByLabel("Formula", { exact: true }).selectOption("Range");
  await page.getByRole("button", { name: "Save 21" }).click();
  await page.getByText("has 1 example.").waitFor();
  await summary("c").click();
  await page.getByText("Code", { exact: true }).waitFor();
  await page.keyboard.press("a");
  await page.getByText("has 2 examples.").waitFor();

  expect(await summary(markup).textContent()).toContain(`${markup}.pdf`);
  expect([await page.locator("img[onerror]").count(), faults]).toEqual([0, []]);
  expect(await readExamples(data)).toMatchObject([
    { field: { key: "a" }, evidence: ["4", "25"], formula: "max - min", answer: "21" },
    { field: { key: "c" }, evidence: ["007"], answer: "007" },
  ]);
  expect((await train({ stage: "sft", data, adapter, steps: 1, out: await folderWith() })).steps).toBe(1);
});

test("behind a token, a question shows its skills and its cited regions", async () => {
  const token = "0123456789abcdef";
  const { page, faults } = await open({ token });
  await page.getByLabel("token").fill(token);
  await page.keyboard.press("Enter");
  await page.getByRole("button", { name: "Ask", exact: true }).click();
  await page.getByLabel("Model").selectOption("base");
  await page.getByLabel("Open a document").setInputFiles(upload("a.pdf", pdfOf([text(`Staff: ${markup}`, 60, 100)])));
  await page.getByLabel("Question").fill(`Staff ${markup}?`);
  await page.keyboard.press("Enter");
  await page.getByLabel("Answer").waitFor();
  expect(await page.locator(".skills strong").allTextContents()).toEqual(expect.arrayContaining(["Locate", "Answer"]));
  await page.getByAltText("Page 1").waitFor();
  expect(await page.locator(".cited li").allTextContents()).toEqual([expect.stringContaining(markup)]);
  expect([await page.locator(".mark").count(), await page.locator("img[onerror]").count(), faults]).toEqual([1, 0, []]);
});
