/**
 * `npm run agent-experiment [-- ROW...]`: rows of the DocSkill paper's Tables 4 and 5, each through search, SFT, DPO and evaluation.
 * The same command resumes. docs/agent-training.md has the flags.
 */
import { join } from "node:path";
import { parseArgs } from "node:util";
import { table } from "#lib/cli/terminal.js";
import { type CurateOptions, curate, evaluateQuestions, type Progress, synth, train } from "#lib/index.js";
import { scriptAlone } from "#lib/job/agent-example.js";

const rows: Record<string, Pick<CurateOptions, "method" | "without" | "search">> = {
  full: {},
  tools: { method: "tools" },
  fixed: { method: "fixed" },
  "without-locate": { without: "Locate" },
  "without-inspect": { without: "Inspect" },
  "without-integrate": { without: "Integrate" },
  "without-verify": { without: "Verify" },
  "best-of-n": { search: "best-of-n" },
  beam: { search: "beam" },
};

const text = { type: "string" } as const;
const { values: flags, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    data: text,
    also: text,
    model: text,
    generator: text,
    endpoint: text,
    limit: { ...text, default: "10" },
    tests: { ...text, default: "104" },
    paper: { type: "boolean", default: false },
    out: { ...text, default: "runs/agent-experiment" },
  },
});
const { model, generator, endpoint, paper } = flags;
const unknown = positionals.find((name) => !(name in rows));
if (unknown) throw new Error(`There is no row "${unknown}". The rows are ${Object.keys(rows).join(", ")}.`);

const onProgress = (progress: Progress) => "note" in progress && console.error(progress.note);
const data = flags.data ?? (await synth({ kind: "long", count: 39, seed: 1000, out: join(flags.out, "reports") })).data;
const maxPixels = paper ? 768 * 768 : 512 * 512;
const percent = (share = Number.NaN) => (100 * share).toFixed(1);

const quickRecipes = {
  sft: { stage: "sft", epochs: 1, promptsPerStep: 2, learningRate: 1e-3 },
  // A step usually has room for all of a question's pairs, which share most of their tokens.
  dpo: { stage: "dpo", epochs: 1, promptsPerStep: 8 },
} as const;

for (const name of positionals.length > 0 ? positionals : ["full"]) {
  const { method = "agent", without, search } = rows[name] ?? {};
  const out = (part: string) => join(flags.out, name, part);
  const cast = { scripted: !generator, model: generator, endpoint, student: model };
  const curating = { ...cast, data, method, without, maxPixels, onProgress };
  const found = await curate({ ...curating, search, limit: Number(flags.limit), out: out("search") });
  const shown = generator ? found : await curate({ ...curating, ...scriptAlone, out: out("script") });

  const recipe = (stage: "sft" | "dpo") => ({
    ...(paper ? { config: `docskill-${stage}` } : quickRecipes[stage]),
    model,
    onProgress,
    out: out(stage),
  });
  const sft = (await train({ ...recipe("sft"), data: shown.sft })).adapter;
  const dpo = (await train({ ...recipe("dpo"), data: found.dpo, adapter: sft })).adapter;

  const lines = [["", "Questions", "Right", "F1", "Pages", "Elements"]];
  for (const questions of [data, flags.also ?? []].flat()) {
    for (const [stage, adapter] of Object.entries({ untrained: undefined, SFT: sft, "SFT + DPO": dpo })) {
      const scores = await evaluateQuestions({
        data: questions,
        limit: Number(flags.tests),
        model,
        adapter,
        // As `ask` does by default. Left unnamed, a benchmark of pictures would get no agent.
        method: !adapter && method === "agent" ? "fixed" : method,
        without,
        maxPixels,
        progress: join(flags.out, "answers"),
      });
      if (!("accuracy" in scores)) continue;
      const { count, accuracy, f1, pageRecall, elementRecall } = scores;
      const label = questions === data ? stage : `${stage}, other questions`;
      lines.push([label, String(count), ...[accuracy, f1, pageRecall, elementRecall].map(percent)]);
    }
  }
  const searched = `success ${percent(found.successRate)}, diversity ${percent(found.sequenceDiversity)}`;
  console.log(`${name}: ${searched}, ${found.pairsPerQuestion.toFixed(1)} pairs a question\n${table(lines)}\n`);
}
