/** Progress files. */
import { join } from "node:path";
import { expect, test } from "vitest";
import { Journal } from "../lib/journal.ts";
import { folderWith } from "./derive/support.ts";

test("a file of version 1 opens, and goes on after an entry that was cut short", async () => {
  const file = join(await folderWith({ p: '{"dochop":"progress","version":1}\n["a",[1]]\n["b",[' }), "p");
  await (await Journal.open(file)).set("c", [3]);
  const journal = await Journal.open(file);
  expect(["a", "b", "c"].map((key) => journal.get(key))).toEqual([[1], undefined, [3]]);
});

test("any other file is refused", async () => {
  await expect(Journal.open(join(await folderWith({ p: "mine\n" }), "p"))).rejects.toThrow("is not a progress file");
});
