/**
 * `npm run gpu [-- FILE]`: every check and benchmark of a card, offline, into one JSON file. docs/gpu.md lists them.
 * Each part runs in a process of its own, within a share of the time, and one that fails does not stop the rest.
 * With `--rehearse`, the same parts run on the CPU at toy sizes, which tests this script and nothing else.
 */
import { spawnSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { parseArgs } from "node:util";
import sharp from "sharp";
import { cacheFolder } from "#lib/cache.js";
import { chooseDevice, describeMachine } from "#lib/engine/device.js";
import { messageOf } from "#lib/errors.js";
import { type Job, python, runForJson, type Timing, timeDochop, timeTrl } from "./job.ts";
import { randomModel } from "./random-model.ts";

const { values, positionals } = parseArgs({ options: { rehearse: { type: "boolean" } }, allowPositionals: true });
const [file = "gpu-results.json"] = positionals;
const rehearsing = values.rehearse === true;
const device = chooseDevice(rehearsing ? "cpu" : "cuda");
const deadline = performance.now() + 470_000;
const [small, large] = ["Qwen/Qwen3.5-0.8B", rehearsing ? "Qwen/Qwen3.5-0.8B" : "Qwen/Qwen3.5-4B"];
/** What an RTX 4090 has free beside a desktop. */
const memory = 22;
const sizes = rehearsing ? { side: 256, prompt: 64, tokens: 4 } : { side: 1216, prompt: 1500, tokens: 400 };

const results: Record<string, unknown> = { machine: describeMachine(), device, memoryGiB: memory, rehearsing };

function part<T>(name: string, seconds: number, work: (timeout: number) => T): T | undefined {
  const start = performance.now();
  let outcome: { result: T } | { error: string } = { error: "no time was left" };
  try {
    if (start < deadline) outcome = { result: work(Math.ceil(Math.min(1000 * seconds, deadline - start))) };
  } catch (error) {
    outcome = { error: messageOf(error) };
  }
  if ("error" in outcome) process.exitCode = 1;
  results[name] = { seconds: Math.round((performance.now() - start) / 1000), ...outcome };
  console.log(`${name}: ${"error" in outcome ? `FAILED: ${outcome.error}` : "done"}`);
  writeFileSync(file, `${JSON.stringify(results, null, 2)}\n`);
  return "result" in outcome ? outcome.result : undefined;
}

function check(command: string[], timeout: number, env: Record<string, string> = {}): string {
  const [program = "", ...args] = command;
  const { status, error, stdout, stderr } = spawnSync(program, args, {
    encoding: "utf8",
    timeout,
    env: { ...process.env, ...env },
  });
  const tail = `${stdout ?? ""}${stderr ?? ""}`.slice(-4000);
  if (status !== 0) throw new Error(`${error?.message ?? `exit status ${status}`}\n${tail}`);
  return tail;
}

function isInstalled(module: string): boolean {
  return spawnSync(python, ["-c", `import importlib.util as u; assert u.find_spec("${module}")`]).status === 0;
}

/** Two steps of one group, on a page of about 1,450 tokens, with no cached features. The second step counts. */
async function compareSteps(id: string, seconds: number): Promise<void> {
  const image = cacheFolder(`blank-${sizes.side}.png`);
  await sharp({ create: { width: sizes.side, height: sizes.side, channels: 3, background: "white" } }).toFile(image);
  const model = part(`${id}: random weights`, 240, (timeout) => randomModel(id, timeout));
  if (!model) return;
  const job: Job = {
    stage: "grpo",
    model,
    maxPixels: sizes.side ** 2,
    examples: [{ image, prompt: "What is the total?" }],
    steps: 2,
    promptsPerStep: 1,
    maxTokens: sizes.tokens,
    fixedLength: true,
    ...(rehearsing ? {} : { device: "cuda", memory }),
  };
  const lastStep = ({ stepSeconds }: Timing) => stepSeconds.at(-1) ?? Number.NaN;
  const ours = part(`${id}: dochop`, seconds / 2, (timeout) => timeDochop(job, { timeout }));
  for (const peer of ["trl", ...(isInstalled("unsloth") ? ["unsloth"] : [])]) {
    part(`${id}: ${peer}`, seconds, (timeout) => {
      const theirs = timeTrl(job, { timeout, unsloth: peer === "unsloth" });
      return { ...theirs, dochopIsFaster: ours && lastStep(theirs) / lastStep(ours) };
    });
  }
}

mkdirSync(cacheFolder(), { recursive: true });
const tests = ["build/cmake/native_test", rehearsing ? "cpu" : "cuda"];
part("tests", 60, (timeout) => check(tests, timeout));
part("agreement", 60, (timeout) => check([process.execPath, "build/bench/agreement.js", device], timeout));
part("bench", 90, (timeout) => {
  const flags = { model: large, device, memory, "prompt-tokens": sizes.prompt, "max-tokens": sizes.tokens };
  const args = Object.entries(flags).flatMap(([flag, value]) => [`--${flag}`, String(value)]);
  return runForJson(process.execPath, ["dist/cli/main.js", "bench", "--json", ...args], { timeout });
});

// Without libtorch's caching allocator, each tensor's bounds are its own. Graphs need that allocator, so they are left out.
for (const tool of rehearsing ? [] : ["memcheck", "racecheck"]) {
  const sanitizer = ["compute-sanitizer", "--tool", tool, "--error-exitcode", "1", "--kernel-name", "kns=dochop"];
  part(tool, 45, (timeout) =>
    check([...sanitizer, ...tests, "sanitizer"], timeout, { PYTORCH_NO_CUDA_MEMORY_CACHING: "1" }),
  );
}

await compareSteps(small, 90);
if (large !== small) await compareSteps(large, 150);
console.log(`The results are in ${file}.`);
