/** `npm run bench [-- ROW...]`: dochop beside its peers and the machine's ceilings. docs/performance.md has the method. */
import { execFileSync } from "node:child_process";
import { cpus } from "node:os";
import { corrupted } from "#lib/derive/corrupt.js";
import { Random } from "#lib/derive/synth/random.js";
import { renderTrace } from "#lib/derive/trace.js";
import { describeMachine } from "#lib/engine/device.js";
import { loadModel } from "#lib/index.js";
import { bestSeconds } from "#lib/machine/phases.js";
import { sum } from "#lib/numbers.js";
import { timeRefusals, watchExtraction, watchTraining } from "./endurance.ts";
import { timeExtraction } from "./extraction.ts";
import { timeInference } from "./inference.ts";
import { coldStart, firstFields, labelled, maxPixels, randomQwen, receipts, smolVlm } from "./inputs.ts";
import { type Job, type Timing, timeDochop, timeTrl } from "./job.ts";
import { prepareLlamaCpp, timeLlamaCpp } from "./llama-cpp.ts";
import { timeClients, timeOverhead, watchMemory } from "./serving.ts";
import { timeTechniques } from "./techniques.ts";

const rows: Record<string, () => Promise<void>> = {
  grpo: () => unpredictableStep(smolVlm),
  "grpo-qwen": () => unpredictableStep(randomQwen()),

  /**
   * dochop sees the pages in a first epoch, which is not timed; TRL keeps nothing from step to step. A step has two
   * receipts, because TRL needs more than 24 GB for all eight.
   */
  async "grpo-trained"() {
    const examples = (await firstFields(8)).map(labelled);
    const job = {
      stage: "grpo",
      model: smolVlm,
      adapter: await coldStart(),
      maxPixels,
      examples,
      maxTokens: 256,
      promptsPerStep: 2,
    } as const;
    report(last(timeDochop({ ...job, steps: 8, keepFeatures: true }), 4), timeTrl({ ...job, steps: 4 }));
  },

  async sft() {
    threeEpochs({ stage: "sft", examples: (await receipts(8)).flat().map(labelled) });
  },

  async dpo() {
    const random = new Random("dpo");
    const examples = (await receipts(2))
      .flat()
      .map((each) => ({ ...labelled(each), rejected: renderTrace(corrupted(each, random)) }));
    threeEpochs({ stage: "dpo", adapter: await coldStart(), examples });
  },

  async inference() {
    const { image, prompt } = await firstExample();
    await using model = await loadModel({ model: smolVlm, device: "cpu" });
    prepareLlamaCpp(model.checkpoint.folder);
    const { ceilings, tiles, promptTokens, ...phases } = await timeInference(model, image, prompt);
    const peer = timeLlamaCpp(image, promptTokens);
    console.log(
      `${tiles} tiles, ${promptTokens} prompt tokens. Ceilings: ${(ceilings.bytesPerSecond / 1e9).toFixed(0)} GB/s, ${(ceilings.operationsPerSecond / 1e9).toFixed(0)} GFLOP/s`,
    );
    for (const name of ["vision", "prefill", "decode1", "decode8"] as const) {
      const { seconds, work } = phases[name];
      const ceiling = name.startsWith("decode") ? ceilings.bytesPerSecond : ceilings.operationsPerSecond;
      const times = `${milliseconds(seconds)}, llama.cpp ${milliseconds(peer(name))}: ${(peer(name) / seconds).toFixed(2)}x`;
      console.log(`${name}: ${times}; ${Math.round((100 * work) / seconds / ceiling)}% of the ceiling`);
    }
  },

  async extract() {
    const results = await timeExtraction(await coldStart());
    for (const { name, seconds, promptTokens, same } of results) {
      const ratio = (seconds / (results[0]?.seconds ?? 0)).toFixed(2);
      console.log(
        `${name}: ${seconds.toFixed(1)} s, ${ratio}x; ${promptTokens} prompt tokens; dochop's evidence in ${same} fields`,
      );
    }
  },

  async serve() {
    const adapter = await coldStart();
    for (const dtype of ["bf16", "fp32"]) console.log(await timeClients(adapter, dtype));
    console.log(await timeOverhead(adapter));
  },

  "train-memory": async () => console.log(await watchTraining()),
  "extract-memory": async () => console.log(await watchExtraction()),
  refusals: async () => console.log(await timeRefusals()),
  "serve-memory": async () => console.log(await watchMemory(await coldStart())),

  async techniques() {
    await using model = await loadModel({ adapter: await coldStart(), maxPixels, device: "cpu" });
    const examples = await firstFields(3);
    for (const [name, seconds] of await timeTechniques(model, examples))
      console.log(`${name}: ${seconds.toFixed(2)} s`);
  },

  /** A small GRPO step, then ten times as much of one thing at a time. */
  async scaling() {
    const pages = (await firstFields(10)).map(labelled);
    const fields = pages.map(({ prompt }, index) => ({ image: pages[0]?.image ?? "", prompt: `${index}. ${prompt}` }));
    const small: Job = {
      stage: "grpo",
      model: smolVlm,
      maxPixels: 512 * 512,
      examples: pages,
      steps: 1,
      promptsPerStep: 1,
      groupSize: 4,
      maxTokens: 32,
      fixedLength: true,
    };
    const changes = {
      small: {},
      pages: { promptsPerStep: 10 },
      fields: { promptsPerStep: 10, examples: fields },
      "group size": { groupSize: 40 },
      length: { maxTokens: 320 },
    };
    for (const [name, change] of Object.entries(changes)) describe(name, timeDochop({ ...small, ...change }));
  },

  /** The `grpo` row's step, on the kernels that a processor without AVX-512 would get. */
  async avx2() {
    describe("dochop", timeDochop({ ...(await unpredictableJob(smolVlm)), steps: 1 }, { env: { DOCHOP_ISA: "avx2" } }));
  },

  async "start-up"() {
    const script = `await (await import("dochop")).loadModel({ model: "${smolVlm}", device: "cpu" })`;
    const launch = async () => execFileSync(process.execPath, ["--input-type=module", "-e", script]);
    console.log(`From launch to a loaded model, and exit: ${milliseconds(await bestSeconds(launch, 5))}`);
  },
};

/** An epoch is one step. dochop finds the pages' features, and any reference scores, in the first. */
function threeEpochs(work: Pick<Job, "stage" | "adapter" | "examples">): void {
  const job = { ...work, model: smolVlm, maxPixels, steps: 3, promptsPerStep: work.examples.length };
  report(timeDochop({ ...job, keepFeatures: true }), timeTrl(job));
}

async function firstExample() {
  const [example] = await firstFields(1);
  if (!example) throw new Error("There are no receipts.");
  return { image: labelled(example).image, prompt: example.field.description };
}

/** One page, 8 samples of 128 tokens from an untrained model, and no cached features. The second step counts. */
async function unpredictableJob(model: string): Promise<Job> {
  return {
    stage: "grpo",
    model,
    maxPixels,
    examples: [await firstExample()],
    steps: 2,
    promptsPerStep: 1,
    maxTokens: 128,
    fixedLength: true,
  };
}

async function unpredictableStep(model: string): Promise<void> {
  const job = await unpredictableJob(model);
  report(last(timeDochop(job)), last(timeTrl(job)));
}

function last(timing: Timing, steps = 1): Timing {
  const entries = Object.entries(timing).map(([key, value]) => [
    key,
    Array.isArray(value) ? value.slice(-steps) : value,
  ]);
  return Object.fromEntries(entries);
}

function describe(
  name: string,
  { stepSeconds, peakBytes, promptTokens, completionTokens, flatGroups, phases, plannedBytes }: Timing,
): void {
  const work = `${sum(promptTokens)} prompt and ${sum(completionTokens)} completion tokens, ${sum(flatGroups)} flat groups`;
  console.log(`${name}: ${sum(stepSeconds).toFixed(1)} s, ${(peakBytes / 1e9).toFixed(2)} GB; ${work}`);
  if (plannedBytes) console.log(`  planned for ${(plannedBytes / 1e9).toFixed(2)} GB`);
  if (phases) console.log(`  seconds by phase: ${JSON.stringify(phases)}`);
}

function report(ours: Timing, trl: Timing): void {
  describe("dochop", ours);
  describe("TRL", trl);
  const [speed, memory] = [sum(trl.stepSeconds) / sum(ours.stepSeconds), ours.peakBytes / trl.peakBytes];
  console.log(`${speed.toFixed(1)}x as fast, in ${Math.round(100 * memory)}% of the memory`);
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
