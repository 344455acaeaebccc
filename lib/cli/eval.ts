/** `dochop eval`: accuracy on labelled fields, or on questions. */
import type { Accuracy } from "../derive/analysis.ts";
import type { EvaluateOptions, Evaluation } from "../derive/evaluate.ts";
import { evaluateSettings } from "../derive/settings.ts";
import type { QuestionEvaluation, QuestionOptions } from "../eval/evaluate.ts";
import type { Scores } from "../eval/report.ts";
import { questionSettings } from "../eval/settings.ts";
import { percent } from "../progress.ts";
import { commandFor } from "./flags.ts";
import { describeUsage, printable, runCommand, table } from "./terminal.ts";

// Each kind of data then refuses the flags that are only the other's.
const settings = questionSettings.extend(evaluateSettings.pick({ samples: true, plain: true, trim: true }).shape);

export const evalCommand = commandFor("eval", "measure accuracy on labelled fields, or on questions", settings).action(
  async ({ json, ...options }: EvaluateOptions & QuestionOptions & { json?: boolean }) => {
    const { holdsQuestions } = await import("../eval/read.ts");
    if (options.data && (await holdsQuestions(options.data))) {
      const { evaluateQuestions } = await import("../eval/evaluate.ts");
      await runCommand(json, (reporting) => evaluateQuestions({ ...options, ...reporting }), describeAnswers);
      return;
    }
    const { evaluate } = await import("../derive/evaluate.ts");
    await runCommand(json, (reporting) => evaluate({ ...options, ...reporting }), describe);
  },
);

const columns = {
  accuracy: "Right",
  f1: "Token F1",
  pageRecall: "Pages seen",
  citedPageRecall: "Pages cited",
  elementRecall: "Elements seen",
  judged: "Judged right",
};

function describeAnswers(result: QuestionEvaluation): string {
  if (result.out !== undefined) return `${result.count} pages are in ${result.out}, for OmniDocBench's own scorer.`;
  const { benchmark, count, macro, byLanguage, byKind, predictions, usage, seconds = 0 } = result;
  const keys = (Object.keys(columns) as (keyof Scores)[]).filter((key) => result[key] !== undefined);
  const several = <T>(group: Record<string, T>) => (Object.keys(group).length > 1 ? Object.entries(group) : []);
  const languages = several(byLanguage);
  const groups: [string, Scores & { count?: number }][] = [["all", result], ...languages, ...several(byKind)];
  if (languages.length > 0) groups.splice(1, 0, ["mean of languages", macro]);
  const rows = groups.map(([name, scores]) => [
    printable(name),
    String(scores.count ?? ""),
    ...keys.map((key) => (scores[key] === undefined ? "" : percent(scores[key]))),
  ]);
  const failed = predictions.filter(({ error }) => error).length;
  return [
    `${benchmark}: ${percent(result.accuracy)} over ${count} questions. MMLongBench-Doc's F1: ${percent(result.answeringF1)}.`,
    table([["", "Questions", ...keys.map((key) => columns[key])], ...rows]),
    failed > 0 && `${failed} got no answer, and count as wrong.`,
    usage && `${seconds.toFixed(0)} s; ${describeUsage(usage)}.`,
  ]
    .filter(Boolean)
    .join("\n\n");
}

function describe({ byKind, byLength, bySource, confidentHalf, evidence, misses, ...overall }: Evaluation): string {
  const row = ([name, { accuracy, count, interval }]: [string, Accuracy]) => [
    printable(name),
    String(count),
    percent(accuracy),
    interval.map(percent).join(" to "),
  ];
  const groups = [{ all: overall, "the more confident half": confidentHalf }, byKind, byLength, bySource];
  const missed = Object.entries(misses).map(([miss, count]) => `${miss} ${count}`);
  return [
    `${percent(overall.accuracy)} of ${overall.count} examples are right.`,
    table([["", "Examples", "Right", "95% interval"], ...groups.flatMap((group) => Object.entries(group).map(row))]),
    `Evidence: precision ${percent(evidence.precision)}, recall ${percent(evidence.recall)}.\nMisses: ${missed.join(", ") || "none"}.`,
  ].join("\n\n");
}
