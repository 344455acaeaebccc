/** `npm run bench [-- ROW...]`: dochop beside its peers and the machine's ceilings. docs/performance.md has the method. */
import { execFileSync } from "node:child_process";
import { cpus } from "node:os";
import { describeMachine } from "#lib/engine/device.js";
import { loadModel } from "#lib/index.js";
import { bestSeconds, timeInference } from "./inference.ts";
import { coldStart, labelled, maxPixels, randomQwen, receipts, smolVlm } from "./inputs.ts";
import { type Job, runForJson, type Timing, timeDochop, timeTrl } from "./job.ts";
import { prepareLlamaCpp, timeLlamaCpp } from "./llama-cpp.ts";

const kernelBench = "build/cmake/kernel_bench";
type Rates = { name: string; bytesPerSecond?: number; flopsPerSecond?: number; speedUp?: number };

const rows: Record<string, () => Promise<void>> = {
  grpo: () => unpredictableStep(smolVlm),
  "grpo-qwen": () => unpredictableStep(randomQwen()),

  /** dochop sees the pages in a first step, which is not timed. TRL keeps nothing from step to step. */
  async "grpo-trained"() {
    const examples = (await receipts(8)).flatMap((fields) => fields.slice(0, 1)).map(labelled);
    const job = {
      stage: "grpo",
      model: smolVlm,
      adapter: await coldStart(),
      maxPixels,
      examples,
      maxTokens: 256,
      promptsPerStep: 8,
    } as const;
    report(last(timeDochop({ ...job, steps: 2, keepFeatures: true })), timeTrl({ ...job, steps: 1, microBatch: 1 }));
  },

  async sft() {
    const examples = (await receipts(8)).flat().map(labelled);
    const job = {
      stage: "sft",
      model: smolVlm,
      maxPixels,
      examples,
      steps: 3,
      promptsPerStep: examples.length,
    } as const;
    report(timeDochop({ ...job, keepFeatures: true }), timeTrl({ ...job, microBatch: 1 }));
  },

  async inference() {
    const { image, prompt } = await firstExample();
    await using model = await loadModel({ model: smolVlm, device: "cpu" });
    prepareLlamaCpp(model.checkpoint.folder);
    const ceilings = runForJson<Required<Rates>>(kernelBench, ["ceilings"]);
    const { tiles, promptTokens, ...phases } = await timeInference(model, image, prompt);
    const peer = timeLlamaCpp(image, promptTokens);
    console.log(`${tiles} tiles, ${promptTokens} prompt tokens. Ceilings: ${rate(ceilings)}`);
    for (const name of ["vision", "prefill", "decode1", "decode8"] as const) {
      const { seconds, work } = phases[name];
      const ceiling = name.startsWith("decode") ? ceilings.bytesPerSecond : ceilings.flopsPerSecond;
      const times = `${milliseconds(seconds)}, llama.cpp ${milliseconds(peer(name))}: ${(peer(name) / seconds).toFixed(2)}x`;
      console.log(`${name}: ${times}; ${Math.round((100 * work) / seconds / ceiling)}% of the ceiling`);
    }
  },

  async "start-up"() {
    const script = `await (await import("dochop")).loadModel({ model: "${smolVlm}", device: "cpu" })`;
    const launch = async () => execFileSync(process.execPath, ["--input-type=module", "-e", script]);
    console.log(`From launch to a loaded model, and exit: ${milliseconds(await bestSeconds(launch, 5))}`);
  },

  async kernels() {
    for (const line of execFileSync(kernelBench, { encoding: "utf8" }).trim().split("\n")) {
      const kernel: Rates = JSON.parse(line);
      console.log(
        `${kernel.name}: ${rate(kernel)}${kernel.speedUp ? `, ${kernel.speedUp.toFixed(1)}x its ATen reference` : ""}`,
      );
    }
  },
};

async function firstExample() {
  const [example] = (await receipts(1)).flat();
  if (!example) throw new Error("There are no receipts.");
  return { image: labelled(example).image, prompt: example.field.description };
}

/** One page, 8 samples of 128 tokens from an untrained model, and no cached features. The second step counts. */
async function unpredictableStep(model: string): Promise<void> {
  const job: Job = {
    stage: "grpo",
    model,
    maxPixels,
    examples: [await firstExample()],
    steps: 2,
    promptsPerStep: 1,
    maxTokens: 128,
    fixedLength: true,
  };
  report(last(timeDochop(job)), last(timeTrl({ ...job, microBatch: Number(process.env.DOCHOP_TRL_MICRO_BATCH ?? 1) })));
}

function last(timing: Timing): Timing {
  const entries = Object.entries(timing).map(([key, value]) => [key, Array.isArray(value) ? value.slice(-1) : value]);
  return Object.fromEntries(entries);
}

function report(ours: Timing, trl: Timing): void {
  const sum = (values: number[]) => values.reduce((a, b) => a + b, 0);
  for (const [name, { stepSeconds, peakBytes, promptTokens, completionTokens, flatGroups }] of Object.entries({
    dochop: ours,
    TRL: trl,
  })) {
    const work = `${sum(promptTokens)} prompt and ${sum(completionTokens)} completion tokens, ${sum(flatGroups)} flat groups`;
    console.log(`${name}: ${sum(stepSeconds).toFixed(1)} s, ${(peakBytes / 1e9).toFixed(2)} GB; ${work}`);
  }
  console.log(`dochop's phases, in seconds: ${JSON.stringify(ours.phases)}`);
  console.log(
    `${(sum(trl.stepSeconds) / sum(ours.stepSeconds)).toFixed(1)}x as fast, in ${Math.round((100 * ours.peakBytes) / trl.peakBytes)}% of the memory`,
  );
}

function rate({ bytesPerSecond, flopsPerSecond }: Rates): string {
  const rates = [
    bytesPerSecond && `${(bytesPerSecond / 1e9).toFixed(0)} GB/s`,
    flopsPerSecond && `${(flopsPerSecond / 1e9).toFixed(0)} GFLOP/s`,
  ];
  return rates.filter(Boolean).join(", ");
}

function milliseconds(seconds: number): string {
  return `${(1000 * seconds).toFixed(seconds < 0.1 ? 1 : 0)} ms`;
}

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(rows);
const unknown = names.find((name) => !Object.hasOwn(rows, name));
if (unknown) throw new Error(`There is no row "${unknown}". The rows are ${Object.keys(rows).join(", ")}.`);
const { kernels, threads, libtorch } = describeMachine();
console.log(`${cpus()[0]?.model}: ${threads} threads, ${kernels} kernels, libtorch ${libtorch}`);
for (const name of names) {
  console.log(`\n## ${name}`);
  await rows[name]?.();
}
