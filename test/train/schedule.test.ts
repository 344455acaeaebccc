import * as fc from "fast-check";
import { expect, test } from "vitest";
import { planSteps, rateFactor } from "../../lib/train/schedule.ts";

const itemsOn = (pages) => pages.map((page, index) => ({ page: String(page), index }));
const pageLists = fc.array(fc.nat(8), { minLength: 1, maxLength: 40 });
const sizes = fc.integer({ min: 1, max: 9 });

test("an epoch holds each example once, in steps within the size, with every page that fits kept whole", async () => {
  const property = (pages, size, seed) => {
    const items = itemsOn(pages);
    const steps = planSteps(items, size, { epochs: 1 }, seed);
    expect(steps.flat().sort((a, b) => a.index - b.index)).toEqual(items);
    expect(steps.every(({ length }) => length > 0 && length <= size)).toBe(true);
    for (const { page } of items.filter((item) => items.filter((other) => other.page === item.page).length <= size)) {
      expect(steps.filter((step) => step.some((item) => item.page === page))).toHaveLength(1);
    }
  };
  await fc.assert(fc.property(pageLists, sizes, fc.string(), property), { seed: 1 });
});

test("a number of steps is met exactly, and more steps only add to the plan", async () => {
  const property = (pages, size, steps) => {
    const plan = (count) => planSteps(itemsOn(pages), size, { epochs: 1, steps: count }, "");
    expect(plan(steps)).toHaveLength(steps);
    expect(plan(steps + 20).slice(0, steps)).toEqual(plan(steps));
  };
  await fc.assert(fc.property(pageLists, sizes, sizes, property), { seed: 1 });
});

test.each([
  ["linear", [0.5, 1, 0.75, 0.5, 0.25]],
  ["cosine", [0.5, 1, 0.854, 0.5, 0.146]],
  ["none", [0.5, 1, 1, 1, 1]],
])("the rate warms up, then decay %s applies", (decay, expected) => {
  expect(expected.map((_, step) => rateFactor(step, 5, { warmup: 0.2, decay }))).toEqual(
    expected.map((value) => expect.closeTo(value)),
  );
});
