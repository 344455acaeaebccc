/** Several processes, on the CPU: they must train the adapter that one does, and fail together. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { loadModel } from "../../lib/index.ts";
import { toJsonLines } from "../../lib/json-lines.ts";
import { Team } from "../../lib/train/team.ts";
import { fixture, temporaryFolder } from "../models/helpers.ts";
import { relativeGap } from "../support.ts";

const said = (role, content) => [{ role, content }];

/** Five examples of unequal lengths in steps of four, so that in every second step one process has nothing to do. */
function setUp(reward = "export const digits = (text) => text.replace(/\\D/g, '').length;") {
  const folder = temporaryFolder();
  const rows = [0, 1, 2, 3, 4].map((number) => ({
    image: join(fixture("images"), ["tall.png", "wide.png"][number % 2]),
    prompt: said("user", `Question ${number}?`),
    chosen: said("assistant", "12 + ".repeat(number * 2 + 1)),
    rejected: said("assistant", "None."),
    number,
  }));
  writeFileSync(
    join(folder, "data.jsonl"),
    toJsonLines(rows.map(({ image, ...row }) => (row.number < 4 ? { ...row, image } : row))),
  );
  writeFileSync(join(folder, "reward.mjs"), reward);
  const flags = (stage, out, steps = 4) => [
    ...["train.mjs", "--stage", stage, "--data", join(folder, "data.jsonl"), "--out", join(folder, out), "--json"],
    ...["--model", fixture("smolvlm"), "--max-pixels", "4096", "--device", "cpu", "--dtype", "fp32", "--rank", "2"],
    ...["--steps", `${steps}`, "--learning-rate", "1e-3", "--save-seconds", "0"],
    ...(stage === "grpo"
      ? ["--reward", join(folder, "reward.mjs"), "--cold-start-steps", "1", "--max-tokens", "8"]
      : []),
  ];
  const metrics = (out) =>
    readFileSync(join(folder, out, "metrics.jsonl"), "utf8")
      .split("\n")
      .slice(0, -1)
      .map(JSON.parse);
  async function weights(out) {
    await using model = await loadModel({ adapter: join(folder, out), device: "cpu" });
    const all = await model.adapter.read("weights");
    return model.adapter.split(all).flatMap(({ b }) => [...b.data]);
  }
  return { folder, flags, metrics, weights };
}

function start([program, ...args], env = {}) {
  const child = spawn(program, args, { env: { ...process.env, ...env } });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].on("data", (text) => (output[name] += text));
  return { child, ended: once(child, "close").then(([status]) => ({ status, ...output })) };
}

async function succeed(command) {
  const { status, stdout, stderr } = await start(command).ended;
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

const node = process.execPath;
const launchers = { "--gpus": (flags) => [node, ...flags, "--gpus", "2"] };
if (process.env.DOCHOP_PYTHON) {
  const torchrun = join(dirname(process.env.DOCHOP_PYTHON), "torchrun");
  launchers.torchrun = (flags) => [
    torchrun,
    "--standalone",
    "--local-addr",
    "127.0.0.1",
    "--nproc-per-node",
    "2",
    "--no-python",
    node,
    ...flags,
  ];
}

describe.each(Object.keys(launchers))("two processes under %s", (launcher) => {
  test.each(["sft", "grpo", "dpo"])(
    "train the adapter that one does, by %s",
    async (stage) => {
      const { flags, metrics, weights } = setUp();
      await succeed([node, ...flags(stage, "one")]);
      await succeed(launchers[launcher](flags(stage, "two")));
      expect(relativeGap(await weights("two"), await weights("one"))).toBeLessThan(1e-3);
      const close = (value) => value && expect.closeTo(value, 3);
      const figures = ({ loss, gradientNorm, reward, margin }, like = (value) => value) =>
        [gradientNorm, reward ?? loss, margin].map(like);
      expect(metrics("two").map((line) => figures({ ...line, margin: line.margin || undefined }))).toEqual(
        metrics("one").map((line) => figures({ ...line, margin: line.margin || undefined }, close)),
      );
    },
    120_000,
  );
});

test("killing one process ends the other with a clear error, and the run resumes", async () => {
  const { folder, flags, metrics, weights } = setUp();
  const env = (rank) => ({
    WORLD_SIZE: "2",
    LOCAL_WORLD_SIZE: "2",
    RANK: `${rank}`,
    LOCAL_RANK: `${rank}`,
    DOCHOP_RENDEZVOUS_FILE: join(folder, "store"),
  });
  const [leader, other] = [0, 1].map((rank) => start([node, ...flags("dpo", "two", 60)], env(rank)));
  while (!existsSync(join(folder, "two/checkpoint.safetensors")) && leader.child.exitCode === null) await setTimeout(5);
  other.child.kill("SIGKILL");
  expect(await leader.ended).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("lost contact with another process"),
  });
  expect(metrics("two").length).toBeLessThan(60);

  await succeed(launchers["--gpus"](flags("dpo", "two", 60)));
  await succeed([node, ...flags("dpo", "one", 60)]);
  expect(metrics("two").map(({ step }) => step)).toEqual(metrics("one").map(({ step }) => step));
  expect(relativeGap(await weights("two"), await weights("one"))).toBeLessThan(1e-3);
}, 120_000);

test("one process's error is the one that is reported", async () => {
  const { flags } = setUp("export function picky() { if (process.env.RANK === '1') throw new Error('no'); return 1; }");
  const { status, stderr } = await start(launchers["--gpus"](flags("grpo", "two"))).ended;
  expect(status).toBe(1);
  expect(stderr).toMatch(/dochop: .*data.jsonl:\d: the reward function failed: picky: no\n$/);
}, 120_000);

test("the shares of a step make up the step", () => {
  for (let size = 1; size < 9; size++) {
    for (let length = 0; length < 20; length++) {
      const batch = Array.from({ length }, (_, index) => index);
      const shares = Array.from({ length: size }, (_, rank) => new Team({ rank, size }).shareOf(batch));
      expect(shares.flat()).toEqual(batch);
      expect(Math.max(...shares.map((share) => share.length))).toBe(Math.ceil(length / size));
    }
  }
});
