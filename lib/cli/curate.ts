/** `dochop curate`: scored trajectories and preference pairs from questions. */
import type { CurateOptions, Curation } from "../curate/curate.ts";
import { curateSettings } from "../curate/settings.ts";
import { percent } from "../progress.ts";
import { commandFor } from "./flags.ts";
import { describeSpending, runCommand } from "./terminal.ts";

export const curateCommand = commandFor(
  "curate",
  "search for an agent's trajectories, to train on",
  curateSettings,
).action(async ({ json, ...options }: CurateOptions & { json?: boolean }) => {
  const { curate } = await import("../curate/curate.ts");
  await runCommand(json, (reporting) => curate({ ...options, ...reporting }), describe);
});

function describe(result: Curation): string {
  const { questions, lostQuestions, successRate, sequenceDiversity, pairsPerQuestion } = result;
  return [
    `${percent(successRate)} of ${questions} questions have a right trajectory.`,
    ...(lostQuestions > 0 ? [`${lostQuestions} have none at all: each rollout met a failed or malformed reply.`] : []),
    `Sequence diversity: ${percent(sequenceDiversity)}. Pairs a question: ${pairsPerQuestion.toFixed(1)}.`,
    `${result.demonstrations} for SFT: ${result.sft}`,
    `${result.pairs} for DPO: ${result.dpo}`,
    describeSpending(result),
  ].join("\n");
}
