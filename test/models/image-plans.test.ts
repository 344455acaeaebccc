import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import type { ImagePlan } from "../../lib/engine/spec.ts";
import { InputError } from "../../lib/errors.ts";
import { openCheckpoint } from "../../lib/models/checkpoint.ts";
import { areaOf, viewsOf } from "../../lib/models/families/family.ts";
import { copyOf, fixture, processorOf } from "./helpers.ts";

const describePlan = ({ steps }: ImagePlan) => steps.map(({ width, height }) => `${width}x${height}`).join(" ");
const pageArea = (plan: ImagePlan) => Math.max(...viewsOf(plan).map(areaOf));

describe.each(["smolvlm", "qwen3.5", "internvl"])("%s", async (name) => {
  const { spec, loadProcessor } = await openCheckpoint(fixture(name));
  const processor = await loadProcessor();
  if (!spec.tower) throw new Error(`${name} has no tower`);
  const { kind, patch, merge, grid, imageToken } = spec.tower;
  const unit = patch * (kind === "qwen" ? merge : grid);

  const side = fc.integer({ min: 3, max: 600 });
  const sizes = fc.record({ width: side, height: side });
  const budgets = fc.integer({ min: 1, max: 40 * unit ** 2 });

  test("a budget is respected, and never enlarges a page", async () => {
    const property = fc.property(sizes, budgets, (size, budget) => {
      const own = processor.planImage(size);
      const plan = processor.planImage(size, budget);
      expect(pageArea(plan)).toBeLessThanOrEqual(Math.max(budget, unit ** 2));
      if (pageArea(own) <= budget) expect(plan).toEqual(own);
    });
    await fc.assert(property, { seed: 1, numRuns: 500 });
  });

  test("views are whole tiles or cells, with one placeholder for each token", async () => {
    const property = fc.property(sizes, budgets, (size, budget) => {
      const image = processor.planImage(size, budget);
      const views = viewsOf(image);
      for (const { width, height } of views) expect([width % unit, height % unit]).toEqual([0, 0]);
      const tokens = views.reduce((sum, view) => sum + areaOf(view) / (patch * merge) ** 2, 0);
      const prompt = processor.prompt([{ role: "user", content: [{ type: "image", image }] }]);
      expect(tokens).toBeGreaterThan(0);
      expect(prompt.filter((id) => id === imageToken)).toHaveLength(tokens);
    });
    await fc.assert(property, { seed: 2, numRuns: 100 });
  });

  test("an empty image or budget is refused", () => {
    expect(() => processor.planImage({ width: 0, height: 5 })).toThrow(InputError);
    expect(() => processor.planImage({ width: 5, height: 5 }, Number.NaN)).toThrow(InputError);
  });
});

describe("at the published sizes", () => {
  test("SmolVLM lowers its longest edge a tile at a time", async () => {
    const processor = await processorOf(
      copyOf("smolvlm", {
        "config.json": { "vision_config.image_size": 512, "vision_config.patch_size": 16 },
        "preprocessor_config.json": { "size.longest_edge": 2048, "max_image_size.longest_edge": 512 },
      }),
    );
    const planFor = (tiles: number) =>
      describePlan(processor.planImage({ width: 838, height: 1600 }, tiles * 512 ** 2));
    expect(planFor(100)).toBe("1072x2048 1536x2048 512x512");
    expect(planFor(11)).toBe("804x1536 1024x1536 512x512");
    expect(planFor(3)).toBe("268x512 512x512");
  });

  test("Qwen rounds halves to even, within its range of areas", async () => {
    const processor = await processorOf(
      copyOf("qwen3.5", {
        "config.json": { "vision_config.patch_size": 16 },
        "preprocessor_config.json": { patch_size: 16, size: { shortest_edge: 65536, longest_edge: 16777216 } },
      }),
    );
    expect(describePlan(processor.planImage({ width: 720, height: 752 }))).toBe("704x768");
    expect(describePlan(processor.planImage({ width: 100, height: 100 }))).toBe("256x256");
    expect(describePlan(processor.planImage({ width: 1920, height: 1080 }))).toBe("1920x1088");
    expect(describePlan(processor.planImage({ width: 1920, height: 1080 }, 262_144))).toBe("672x384");
    expect(() => processor.planImage({ width: 2010, height: 10 })).toThrow("too thin");
  });

  test("InternVL takes the nearest grid, and the larger of two if the page fills it", async () => {
    const tower = { force_image_size: 448, "vision_config.image_size": 448, "vision_config.patch_size": 14 };
    const processor = await processorOf(copyOf("internvl-original", { "config.json": tower }));
    expect(describePlan(processor.planImage({ width: 500, height: 500 }))).toBe("448x448");
    expect(describePlan(processor.planImage({ width: 1000, height: 1000 }))).toBe("1344x1344 448x448");
    expect(describePlan(processor.planImage({ width: 1200, height: 1600 }))).toBe("1344x1792 448x448");
    expect(describePlan(processor.planImage({ width: 1200, height: 1600 }, 6 * 448 ** 2))).toBe("896x1344 448x448");
  });
});
