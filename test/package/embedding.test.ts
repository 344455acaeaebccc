/** dochop inside another program. */
import { spawnSync } from "node:child_process";
import { cpSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { expect, test } from "vitest";
import { fixture, temporaryFolder } from "../models/helpers.ts";

const node = (...args) => spawnSync(process.execPath, args, { encoding: "utf8", timeout: 30_000 });
const run = (script) => node("--input-type=module", "-e", script);
const load = `const model = await (await import("${resolve("dist/index.js")}")).loadModel({ model: "${fixture("llama")}" });`;
const reply = `console.log((await model.generate("Hi", { maxTokens: 5 })).tokens.join())`;
const inWorker = (script) =>
  `new (await import("node:worker_threads")).Worker(${JSON.stringify(`(async () => { ${script} })()`)}, { eval: true, execArgv: [] })`;

test("a loaded, idle engine lets the process end, on the main thread and on workers", () => {
  const { status, stdout } = run(load + reply);
  expect([status, stdout]).toEqual([0, expect.stringMatching(/^\d+(,\d+)+\n$/)]);
  expect(run(`${inWorker(load + reply)}; ${inWorker(load + reply)}`)).toMatchObject({
    status: 0,
    stdout: stdout + stdout,
  });
});

test("a worker can be ended while its reply streams", () => {
  const streaming = `await model.generateAll(["Hi"], { samples: 64, temperature: 1, onText: () => require("node:worker_threads").parentPort.postMessage(0) })`;
  const script = `const worker = ${inWorker(load + streaming)}; worker.once("message", () => worker.terminate().then(() => console.log("ended")))`;
  expect(run(script)).toMatchObject({ status: 0, stdout: "ended\n", stderr: "" });
});

test("where install scripts were skipped, the first use prints the command that builds", () => {
  const folder = temporaryFolder();
  for (const name of ["dist", "configs", "package.json"]) cpSync(name, join(folder, name), { recursive: true });
  symlinkSync(resolve("node_modules"), join(folder, "node_modules"));
  const { status, stderr } = node(
    join(folder, "dist/cli/main.js"),
    "generate",
    "--model",
    fixture("llama"),
    "--prompt",
    "Hi",
  );
  expect([status, stderr]).toEqual([1, expect.stringContaining(`node '${folder}/dist/engine/build.js'`)]);
});
