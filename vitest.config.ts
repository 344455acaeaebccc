import { defineConfig } from "vitest/config";

export default defineConfig({
  // Test files run side by side, and the tiny models gain nothing from threads that would compete with them.
  // They expect the CPU's exact results: a card has the native tests.
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: "test/cache.ts",
    maxWorkers: "100%",
    testTimeout: 60_000,
    env: process.env.DOCHOP_MODEL ? {} : { OMP_NUM_THREADS: "1", CUDA_VISIBLE_DEVICES: "" },
  },
});
