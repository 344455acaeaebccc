/** The commands, run as a user runs them, on a tiny random model. */
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { fixture, temporaryFolder } from "../models/helpers.ts";

const run = (script, args) => spawnSync(process.execPath, [script, ...args], { encoding: "utf8" });
const dochop = (...args) => run("dist/cli/main.js", args);
function json(...args) {
  const { status, stdout, stderr } = dochop(...args, "--json");
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

const model = ["--model", fixture("smolvlm"), "--max-pixels", "4096"];
function setUp(steps) {
  const folder = temporaryFolder();
  const { data } = json("synth", "--simple", "--count", "3", "--out", join(folder, "data"));
  const config = join(folder, "config.yaml");
  writeFileSync(config, `stage: grpo\ncoldStartSteps: 2\nsteps: 99\nlearningRate: 1e-3\nmaxTokens: 8\nrank: 2\n`);
  return { folder, data, config, flags: ["--config", config, "--data", data, "--steps", String(steps), ...model] };
}

test("synth, train, eval, generate and export work together", () => {
  const { folder, data, flags } = setUp(2);
  const { status, stdout } = run("train.mjs", [...flags, "--out", join(folder, "run"), "--json"]);
  expect(status).toBe(0);
  const { adapter, steps } = JSON.parse(stdout);
  expect(steps).toBe(4);

  // Of the three pages, one is held out, and eval takes that split by default.
  expect(json("eval", "--data", data, "--adapter", adapter, "--max-tokens", "8")).toMatchObject({
    accuracy: 0,
    count: 4,
  });
  expect(
    json("eval", "--data", data, "--split", "train", "--limit", "5", "--plain", "--max-tokens", "8", ...model).count,
  ).toBe(5);

  const merged = json("export", "--adapter", adapter, "--out", join(folder, "merged")).out;
  const ask = [
    "generate",
    "--prompt",
    "Total?",
    "--image",
    join(fixture("images"), "tall.png"),
    "--max-tokens",
    "6",
    "--dtype",
    "fp32",
  ];
  const [fromAdapter, fromMerged] = [
    json(...ask, "--adapter", adapter),
    json(...ask, "--model", merged, "--max-pixels", "4096"),
  ];
  expect(fromAdapter.logprobs).toHaveLength(fromAdapter.tokens.length);
  expect(fromMerged).toMatchObject({
    text: fromAdapter.text,
    logprobs: fromAdapter.logprobs.map((value) => expect.closeTo(value, 3)),
  });
});

test("Ctrl-C saves and exits, and the same command finishes the run", async () => {
  const { folder, flags } = setUp(150);
  const out = join(folder, "run");
  const child = spawn(process.execPath, ["train.mjs", ...flags, "--out", out]);
  const lines = () =>
    existsSync(join(out, "metrics.jsonl"))
      ? readFileSync(join(out, "metrics.jsonl"), "utf8").split("\n").length - 1
      : 0;
  while (lines() < 4 && child.exitCode === null) await setTimeout(5);
  child.kill("SIGINT");
  expect(await once(child, "exit")).toEqual([130, null]);

  const saved = lines();
  expect(run("train.mjs", [...flags, "--out", out]).stderr).toContain(`Resuming grpo after step ${saved - 2}`);
  expect(lines()).toBe(152);
});

test("doctor describes the machine, and fails a model that cannot read", () => {
  expect(json("doctor")).toMatchObject({ libtorch: expect.stringMatching(/^2\./), threads: expect.any(Number) });
  const { status, stdout } = dochop("doctor", ...model);
  expect([status, stdout]).toEqual([1, expect.stringContaining("did NOT read")]);
});

test("doctor plans for a card that is not here", () => {
  expect(dochop("doctor", "--memory", "24").stdout).toMatch(/Qwen3.5-4B on a GPU with 24.0 GiB.*Peak .* fits/s);
  expect(dochop("doctor", "--memory", "8").stdout).toContain("does NOT fit");
  expect(json("doctor", "--plan", "--model", fixture("internvl")).plan.weights).toBeLessThan(1e6);
});

test("bench times every kernel and phase of a model's shapes", () => {
  const { kernels, phases, ceilings, memory } = json(
    "bench",
    "--model",
    fixture("qwen3.5"),
    "--prompt-tokens",
    "20",
    "--max-tokens",
    "40",
  );
  expect(kernels.map(({ name }) => name)).toContain("delta rule, with backward");
  expect(phases.map(({ name }) => name)).toEqual(["prefill", "decode, 1 row", "decode, 8 rows", "training"]);
  const figures = [
    ...Object.values(ceilings),
    memory.tensorBytes,
    ...kernels.flatMap(({ share, speedUp }) => [share, speedUp]),
  ];
  expect(figures.filter((figure) => !(figure > 0))).toEqual([]);
});

test("mistakes exit non-zero, with their cause and nothing on standard output", () => {
  const { config } = setUp(1);
  writeFileSync(config, "stage: sft\nlearning_rate: 1e-4\n");
  for (const [args, cause] of [
    [["train", "--config", config], `${config}: unknown key "learning_rate" (the nearest is "learningRate")`],
    [["train", "--stage", "sft", "--stepz", "3"], "Did you mean --steps?"],
    [["train", "--stage", "sft", "--steps", "many"], "not a number"],
    [["train"], "stage"],
    [["eval", "--data", "nowhere.jsonl"], "nowhere.jsonl"],
    [["generate", "--prompt", "Hi", "--image", "nowhere.png", ...model], "nowhere.png"],
  ]) {
    expect(dochop(...args)).toMatchObject({ status: 1, stdout: "", stderr: expect.stringContaining(cause) });
  }
});
