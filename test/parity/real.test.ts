/**
 * The parity suite on any checkpoint: `npm run compare -- MODEL --image FILE` records transformers, then runs this.
 * It is skipped in `npm test`.
 */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { loadModel } from "../../lib/index.ts";
import { differences } from "../support.ts";
import { compareWithRecording, logprobsOf, readRecording } from "./suite.ts";

const { DOCHOP_MODEL: source, DOCHOP_RECORDING: folder } = process.env;

test.skipIf(!source)("there is a recording to compare with", () => {
  expect(existsSync(join(folder, "expected.json"))).toBe(true);
});

if (source) {
  describe("in fp32", () => compareWithRecording(source, folder));

  test("bf16 is as close to fp32 as transformers' own bf16", async ({ annotate }) => {
    const [exact, rounded] = [folder, join(folder, "bf16")].map(readRecording);
    const logprobs = (recording) => recording.cases.flatMap((each) => each.logprobs);
    const meanError = (values) =>
      differences(values, logprobs(exact)).reduce((sum, gap, _, all) => sum + gap / all.length, 0);
    await using model = await loadModel({ model: source, dtype: "bf16", maxPixels: exact.maxPixels ?? undefined });
    const [ours, theirs] = [meanError(await logprobsOf(model, exact)), meanError(logprobs(rounded))];
    await annotate(`mean error ${ours.toFixed(4)}, against transformers' ${theirs.toFixed(4)}`);
    expect(ours).toBeLessThanOrEqual(theirs);
  });
}
