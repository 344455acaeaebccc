/** The memory planner, and the architectures that it can plan for offline. */
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { cacheBytes, parameterCount, stateBytes } from "../../lib/engine/cost.ts";
import { GiB, Planner } from "../../lib/engine/plan.ts";
import { doctor, MemoryError } from "../../lib/index.ts";
import { builtInShapes, readShapes } from "../../lib/models/shapes.ts";

const qwen4B = builtInShapes.get("Qwen/Qwen3.5-4B");
const workload = (changes = {}) => ({
  spec: qwen4B,
  dtype: "bf16",
  onGpu: true,
  promptTokens: 1500,
  completionTokens: 400,
  prompts: 4,
  samples: 8,
  pages: 50,
  generates: true,
  training: { rank: 16, adaptsTower: false, reference: false },
  ...changes,
});

describe("built-in shapes", () => {
  test.each([
    ["HuggingFaceTB/SmolVLM-500M-Instruct", 507_482_304],
    ["Qwen/Qwen3.5-0.8B", 852_985_920],
    ["Qwen/Qwen3.5-2B", 2_213_241_664],
    ["Qwen/Qwen3.5-4B", 4_539_265_536],
  ])("%s has its %d parameters", (id, parameters) => {
    expect(parameterCount(builtInShapes.get(id)) / parameters).toBeCloseTo(0.997, 2);
  });

  test("Qwen3.5-4B keeps 32 KiB a token, and 48 MiB and a tail a sequence", () => {
    expect(cacheBytes(qwen4B.decoder, 2)).toBe(32 * 1024);
    expect(stateBytes(qwen4B.decoder, 2)).toBe(48 * 2 ** 20 + 24 * 3 * 8192 * 2);
  });

  test.skipIf(!process.env.DOCHOP_DATA)("Qwen3.5-0.8B's are its published config's", async () => {
    const published = await readShapes(join(process.env.DOCHOP_DATA, "models/qwen3.5-0.8b"));
    const builtIn = builtInShapes.get("Qwen/Qwen3.5-0.8B");
    const ropeFrequencies = builtIn.decoder.ropeFrequencies.map((value) => expect.closeTo(value, 6));
    expect(published).toEqual({ ...builtIn, decoder: { ...builtIn.decoder, ropeFrequencies } });
  });
});

describe("the planner", () => {
  test("puts Qwen3.5-4B's GRPO within 16 GiB, with no download and no card", async () => {
    const { plan } = await doctor({ model: "Qwen/Qwen3.5-4B", memory: 16 });
    expect(plan).toMatchObject({ onGpu: true, promptTokens: 1500, maxTokens: 400, fits: true, budget: 16 * GiB });
    expect(plan.peak).toBeLessThanOrEqual(16 * GiB);
    expect(plan.sampling.sequences).toBeGreaterThanOrEqual(8);
  });

  test("spends spare memory on speed", () => {
    const [tight, roomy] = [12, 80].map((size) => new Planner(workload(), size * GiB).plan);
    expect(tight).toMatchObject({ fits: true, update: { checkpointing: true } });
    expect(tight.sampling.sequences).toBeLessThan(32);
    expect(roomy).toMatchObject({ update: { tokens: 8192, checkpointing: false }, sampling: { sequences: 32 } });
  });

  test("keeps what the user fixed", () => {
    const { update } = new Planner(workload(), 80 * GiB, { tokens: 777, checkpointing: true }).plan;
    expect(update).toMatchObject({ tokens: 777, checkpointing: true });
  });

  test("refuses, with advice, what cannot fit", () => {
    expect(() => new Planner(workload(), 8 * GiB).requireRoom()).toThrow(/8.4 GiB are weights.*8.0 GiB.*smaller model/);
    expect(() => new Planner(workload({ promptTokens: 60_000 }), 16 * GiB).requireRoom()).toThrow(/Lower maxPixels/);
  });

  test("finds a plan exactly when it does not refuse, and never splits a group", async () => {
    const work = fc.record({
      spec: fc.constantFrom(...builtInShapes.values()),
      onGpu: fc.boolean(),
      promptTokens: fc.integer({ min: 1, max: 9000 }),
      completionTokens: fc.integer({ min: 1, max: 2000 }),
      prompts: fc.integer({ min: 1, max: 300 }),
      samples: fc.integer({ min: 1, max: 200 }),
    });
    const property = (changes, size) => {
      const planner = new Planner(workload(changes), size * GiB);
      const { fits, sampling } = planner.plan;
      if (fits) planner.requireRoom();
      else expect(() => planner.requireRoom()).toThrow(MemoryError);
      expect(sampling.sequences % changes.samples).toBe(0);
      expect(sampling.rows).toBeGreaterThanOrEqual(sampling.sequences);
    };
    await fc.assert(fc.property(work, fc.integer({ min: 2, max: 40 }), property), { seed: 1 });
  });

  test("retries with ever less, stays there, and gives up with advice", async () => {
    const { update } = new Planner(workload(), 80 * GiB);
    const tried = [];
    const needing = (room) => async (choice) => {
      tried.push(choice.bytes);
      if (choice.bytes > room) throw new MemoryError("out of memory");
    };
    await update.run(needing(4 * GiB));
    expect(tried.length).toBeGreaterThan(1);
    expect(tried).toEqual(tried.toSorted((a, b) => b - a));
    expect(update.choice.bytes).toBe(tried.at(-1));
    await expect(update.run(needing(0))).rejects.toThrow("out of memory. Lower maxPixels");
    await expect(update.run(() => Promise.reject(new Error("other")))).rejects.toThrow("other");
  });
});
