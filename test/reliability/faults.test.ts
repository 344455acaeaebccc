/** Training that is killed, runs out of disk, diverges, or meets another run. */
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, rmSync, watch, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { loadModel, train } from "../../lib/index.ts";
import { toJsonLines } from "../../lib/json-lines.ts";
import { readFloats } from "../../lib/models/safetensors.ts";
import { fixture, temporaryFolder } from "../models/helpers.ts";

const said = (role, content) => [{ role, content }];
const weightsOf = (out) => readFileSync(join(out, "adapter/adapter_model.safetensors"));
const lossesOf = (out) => readFileSync(join(out, "metrics.jsonl"), "utf8").match(/"step":\d+|"loss":[^,]*/g);

/** A cold start, then GRPO with a reference, and a checkpoint after every step. */
function setUp(steps) {
  const folder = temporaryFolder();
  const [data, reward] = [join(folder, "data.jsonl"), join(folder, "reward.mjs")];
  writeFileSync(
    data,
    toJsonLines(
      ["a", "b", "c"].map((word) => ({ prompt: said("user", word), completion: said("assistant", word + word) })),
    ),
  );
  writeFileSync(reward, "export default (completion) => completion.length;");
  const flags = {
    stage: "grpo",
    model: fixture("llama"),
    data,
    reward,
    steps,
    "cold-start-steps": steps,
    "prompts-per-step": 2,
    "max-tokens": 6,
    "kl-weight": 0.1,
    "save-seconds": 0,
  };
  const command = (out) => [
    "train.mjs",
    ...Object.entries({ ...flags, out }).flatMap(([flag, value]) => [`--${flag}`, String(value)]),
  ];
  const finish = (out) => {
    const { status, stderr } = spawnSync(process.execPath, command(out), { encoding: "utf8" });
    expect(status, stderr).toBe(0);
  };
  const whole = join(folder, "whole");
  finish(whole);
  return { command, finish, whole };
}

test("killed at 50 moments, the same command ends with the unbroken run's adapter", async () => {
  const { command, finish, whole } = setUp(150);
  const out = temporaryFolder();
  let midWrite = 0;
  // A moment is some changes into the folder, and for half of them a few milliseconds more. The first few are before any step.
  const moment = fc.noBias(fc.tuple(fc.integer({ min: 1, max: 30 }), fc.integer({ min: -15, max: 15 })));
  const moments = await fc.sample(moment, { seed: 1, numRuns: 50 });
  for (const [index, [changes, milliseconds]] of moments.entries()) {
    const child = spawn(process.execPath, command(out), { stdio: "ignore" });
    const ended = once(child, "exit");
    let left = index < 4 ? index + 1 : changes;
    const watcher = watch(out, async () => {
      if (--left !== 0) return;
      if (milliseconds > 0) await setTimeout(milliseconds);
      child.kill("SIGKILL");
    });
    expect(await ended).toEqual([null, "SIGKILL"]);
    watcher.close();
    midWrite += Number(readdirSync(out, { recursive: true }).some((name) => name.endsWith(".partial")));
    rmSync(join(out, ".lock"), { recursive: true, force: true }); // It would lapse, but only after ten seconds.
  }
  finish(out);
  expect(midWrite).toBeGreaterThan(2);
  expect(weightsOf(out).equals(weightsOf(whole))).toBe(true);
  expect(lossesOf(out)).toEqual(lossesOf(whole));
  expect(readdirSync(out, { recursive: true }).filter((name) => name.endsWith(".partial"))).toEqual([]);
}, 300_000);

test("a write that is cut short, as on a full disk, leaves the last checkpoint whole", async () => {
  const { command, finish, whole } = setUp(4);
  const out = temporaryFolder();
  // The cold start's checkpoints, of three times the adapter's size, fit. GRPO's, which add the reference, do not.
  const blocks = Math.round((3.5 * weightsOf(whole).length) / 1024);
  const ignoring = ["--import", "data:text/javascript,process.on('SIGXFSZ',()=>{})"];
  const { status, stderr } = spawnSync(
    "bash",
    ["-c", `ulimit -f ${blocks}; exec "$@"`, "", process.execPath, ...ignoring, ...command(out)],
    { encoding: "utf8" },
  );
  expect([status, stderr]).toEqual([1, expect.stringMatching(/dochop: Cannot write .*checkpoint.safetensors: EFBIG/)]);
  expect(JSON.parse((await readFloats(join(out, "checkpoint.safetensors"))).metadata.state)).toMatchObject({
    phase: 1,
    step: 0,
  });
  finish(out);
  expect(weightsOf(out).equals(weightsOf(whole))).toBe(true);
});

const learning = (out) => ({
  stage: "sft",
  model: fixture("llama"),
  examples: [{ messages: [...said("user", "a"), ...said("assistant", "b")] }],
  out,
});

test.each([12, 1e6, 1e30])(
  "a run that diverges, by a weight decay of %d, stops and leaves a finite adapter",
  async (weightDecay) => {
    const out = temporaryFolder();
    const diverging = { steps: 200, learningRate: 1, weightDecay, decay: "none", saveSeconds: 0 };
    await expect(train({ ...learning(out), ...diverging })).rejects.toThrow(/not finite.*learning rate/);
    const { tensors } = await readFloats(join(out, "checkpoint.safetensors"));
    expect(tensors.every(({ data }) => data.every(Number.isFinite))).toBe(true);
    await using model = await loadModel({ adapter: out });
    expect(model.adapter).toBeDefined();
  },
);

test("two runs cannot share a folder", async () => {
  const out = temporaryFolder();
  let second;
  const evaluate = async () => {
    second ??= await train({ ...learning(out), steps: 1 }).catch((error) => error.message);
    return 0;
  };
  expect((await train({ ...learning(out), steps: 1, evaluate })).steps).toBe(1);
  expect(second).toBe(`Another run is writing to ${out}.`);
});
