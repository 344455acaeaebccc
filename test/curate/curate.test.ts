/** `curate`, with the script, an endpoint and tiny models, and training on what it writes. */
import { appendFileSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test, vi } from "vitest";
import { calculator } from "../../lib/derive/task.ts";
import { ask, curate, EndpointError, loadModel, train } from "../../lib/index.ts";
import { Adapter } from "../../lib/models/adapter.ts";
import { LocalResponder } from "../../lib/models/local.ts";
import { exampleOf } from "../../lib/records/trl.ts";
import { solve } from "../../lib/reports/solver.ts";
import { Items } from "../../lib/train/items.ts";
import { complete, mockEndpoint } from "../agent/mock-endpoint.ts";
import { temporaryFolder } from "../models/helpers.ts";
import { filesIn, linesOf, reports, roomy, textOf } from "./support.ts";

const maxPixels = 8000;
const once = { search: "best-of-n", simulations: 1, depth: 9 };
const scripted = async (changes) => ({
  ...{
    data: changes.data ?? (await reports()),
    out: temporaryFolder(),
    scripted: true,
    student: roomy("qwen3-vl"),
    maxPixels,
  },
  ...changes,
});

test("reports are the same for a seed, and the script solves them in every language from what the tools show", async () => {
  const [data, again] = [await reports(6), await reports(1)];
  const pdf = (file) => readFileSync(join(dirname(file), "pdfs/report-0-0001.pdf"));
  expect(pdf(again).equals(pdf(data))).toBe(true);
  const questions = linesOf(data);
  for (const { kind, evidence_pages } of questions)
    expect(new Set(evidence_pages).size).toBe({ absent: 0, chain: 3 }[kind] ?? 2);
  expect(new Set(questions.filter(({ split }) => split === "train").map(({ language }) => language)).size).toBe(4);

  const result = await curate(await scripted({ data, ...once }));
  expect(result).toMatchObject({ questions: 32, successRate: 1, pairs: 0 });
  expect(linesOf(result.sft)[0].curated).toMatchObject({ labels: "by construction", max_pixels: maxPixels });
});

test.each([
  { method: "fixed" },
  { method: "tools" },
  ...["Locate", "Inspect", "Integrate", "Verify"].map((without) => ({ without })),
])("the script solves some questions under %j", async (ablation) => {
  const result = await curate(await scripted({ ...once, ...ablation }));
  expect(result.successRate).toBeGreaterThan(0);
  const skills = linesOf(join(dirname(result.sft), "trajectories.jsonl")).flatMap(({ trajectories }) =>
    trajectories[0].steps.map(({ skill }) => skill),
  );
  expect(skills).not.toContain(ablation.without ?? (ablation.method === "tools" ? "Locate" : "Think"));
});

test("training's tokens are those of `ask`, and only what the model would write carries loss", async () => {
  const options = await scripted({ ...once, method: "fixed", depth: 20, steps: 19 });
  const records = linesOf((await curate(options)).sft);
  const record = records.find(({ messages }) => messages.some((each) => /\d [+-] \d+ = /.test(textOf(each))));
  const { pdf, question } = linesOf(options.data).find(({ id }) => id === record.curated.question);

  // The script stands in for the engine, and notes each prompt that the engine would have had.
  await using model = await loadModel({ model: options.student, maxPixels });
  const asked = [];
  const spy = vi.spyOn(LocalResponder.prototype, "replyAll").mockImplementation(async ([{ messages, ...form }]) => {
    const { tokens, pictures } = await model.prepare(messages);
    asked.push([tokens, pictures.map(({ digest }) => digest)]);
    return [solve(messages, form)];
  });
  await ask(join(dirname(options.data), pdf), question, { model, method: "fixed", steps: 19 }).finally(() =>
    spy.mockRestore(),
  );

  await using adapter = await Adapter.create(model, { rank: 2, alpha: 2, seed: 0 });
  const items = new Items(
    adapter,
    { examples: [exampleOf(record, "record", options.out)], assistant: calculator },
    true,
  );
  const [{ turns }] = await items.load((await items.survey({})).entries);
  expect(turns.map(({ tokens, pictures }) => [tokens, pictures.map(({ digest }) => digest)])).toEqual(asked);
  expect(turns.at(-1).pictures.length).toBeGreaterThan(0);
  expect(turns.length).toBeLessThan(record.messages.length / 2);
  const given = new Set(
    turns.map(({ completion, given }) => model.processor.decode(given.map((place) => completion[place]))),
  );
  expect([...given].sort()).toEqual(["", expect.stringMatching(/^ \d+\n$/), "Found:", "Locate:"]);
});

test("the search gives pairs, and SFT and DPO learn from its files", async () => {
  const options = await scripted({ limit: 1, simulations: 3, top: 2 });
  const { sft, dpo, pairs } = await curate(options);
  expect(pairs).toBeGreaterThan(0);
  for (const { returns, prompt, chosen, rejected } of linesOf(dpo)) {
    expect(returns[0]).toBeGreaterThan(returns[1]);
    expect([prompt.at(-1).role, chosen[0].role, rejected[0].role]).toEqual(["user", "assistant", "assistant"]);
  }
  const common = { rank: 4, dtype: "fp32", promptsPerStep: 2, steps: 2, learningRate: 0.003 };
  const { adapter } = await train({
    ...common,
    stage: "sft",
    data: sft,
    model: options.student,
    out: temporaryFolder(),
  });
  const { out } = await train({ ...common, stage: "dpo", data: dpo, limit: 2, adapter, out: temporaryFolder() });
  const [first, second] = linesOf(join(out, "metrics.jsonl"));
  expect(first.loss).toBeCloseTo(Math.LN2, 3);
  expect(second.loss).toBeLessThan(first.loss);
  expect(JSON.parse(readFileSync(join(out, "config.json"), "utf8")).settings.maxPixels).toBe(maxPixels);
});

/** The script behind an endpoint, which gives full marks as an evaluator. */
function teacher(response, { messages }) {
  const prompt = textOf(messages.at(-1));
  if (prompt.includes("criterion")) return complete(response, "Sound.\n**Language:** 1\nlogic: 1.0\nskills: 0.5");
  if (prompt.includes("Is the answer right?")) return complete(response, "No");
  const offered = prompt.split("in a colon.\n")[1]?.split("\n").slice(0, -1) ?? [];
  complete(response, solve(messages, { openings: offered.map((text) => ({ text, open: text.endsWith(":") })) }));
}

const hosted = async (...replies) => {
  const { options, requests } = await mockEndpoint(...replies);
  return { requests, options: await scripted({ ...options, scripted: false, limit: 3, simulations: 3, retries: 0 }) };
};

test("a hosted generator never sees the reference, and a resumed run pays for no call twice", async () => {
  const stop = new AbortController();
  const { options, requests } = await hosted(
    ...Array(40).fill(teacher),
    () => stop.abort(new Error("killed")),
    teacher,
  );
  await expect(curate({ ...options, signal: stop.signal })).rejects.toThrow("killed");
  const result = await curate(options);
  expect(result).toMatchObject({ questions: 3, successRate: 1, failedCalls: 0, isComplete: true });
  // Only those that were in flight are sent again.
  expect(requests.length - result.usage.calls).toBeLessThanOrEqual(3);
  for (const { body } of requests) {
    const isEvaluator = /criterion|Is the answer right/.test(textOf(body.messages.at(-1)));
    expect(JSON.stringify(body).includes("reference")).toBe(isEvaluator);
  }

  const unbroken = { ...options, out: temporaryFolder(), cache: false };
  expect((await curate(unbroken)).usage).toEqual(result.usage);
  expect(filesIn(options.out)).toEqual(filesIn(unbroken.out));
  expect(linesOf(result.sft)[0].curated.labels).toBe("model-labelled");

  appendFileSync(result.sft, "{}\n");
  await expect(curate(options)).rejects.toThrow("is not as dochop left it");
});

test("a failed call costs one candidate, a dead endpoint the run, and a budget stops it", async () => {
  const refuse = (response) => response.writeHead(500).end("{}");
  const flaky = await hosted(teacher, refuse, "nonsense", teacher);
  expect(await curate(flaky.options)).toMatchObject({ successRate: 1, failedCalls: 1, lostQuestions: 0 });
  expect(await curate(flaky.options)).toMatchObject({ successRate: 1, failedCalls: 0 });
  await expect(curate((await hosted(refuse)).options)).rejects.toThrow(EndpointError);
  expect(await curate((await hosted("nonsense")).options)).toMatchObject({ successRate: 0, lostQuestions: 3 });

  const { options } = await hosted(teacher);
  expect(await curate({ ...options, budget: 1, concurrency: 1 })).toMatchObject({ questions: 1, isComplete: false });
  expect(await curate(options)).toMatchObject({ questions: 3, isComplete: true });
});

test("a local model in bf16 gives the same files when it is stopped in the middle of a wave", async () => {
  const options = {
    data: await reports(),
    model: roomy("qwen3.5"),
    maxPixels,
    maxTokens: 8,
    limit: 4,
    concurrency: 2,
    top: 1,
  };
  const [broken, unbroken] = [0, 1].map(() => ({ ...options, simulations: 2, depth: 3, out: temporaryFolder() }));
  const stop = new AbortController();
  const onProgress = ({ task }) => task === "searching" && setTimeout(() => stop.abort(new Error("killed")), 30);
  await expect(curate({ ...broken, signal: stop.signal, onProgress })).rejects.toThrow("killed");
  expect((await curate(broken)).usage).toEqual((await curate(unbroken)).usage);
  expect(filesIn(broken.out)).toEqual(filesIn(unbroken.out));
  expect(
    linesOf(join(broken.out, "trajectories.jsonl")).flatMap(({ trajectories }) => trajectories).length,
  ).toBeGreaterThan(4);
});

test("with no data, DPO trains the agent of the built-in example", async () => {
  const result = await train({
    stage: "dpo",
    model: roomy("qwen3"),
    out: join(temporaryFolder(), "run"),
    rank: 2,
    limit: 1,
    steps: 1,
    promptsPerStep: 1,
  });
  expect(result).toMatchObject({ steps: 2, accuracy: { before: 0, afterColdStart: 0, after: 0 } });
});
