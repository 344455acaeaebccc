/** Scoring answers, and running the benchmarks' formats. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { answeringF1, scoreByFormat } from "../../lib/eval/benchmarks/mmlongbench.ts";
import { anls, exactMatch, similarity, tokenF1 } from "../../lib/eval/metrics.ts";
import { holdsQuestions } from "../../lib/eval/read.ts";
import { evaluateQuestions } from "../../lib/index.ts";
import { toJsonLines } from "../../lib/json-lines.ts";
import { complete, mockEndpoint } from "../agent/mock-endpoint.ts";
import { folderWith, seeded } from "../derive/support.ts";
import { report } from "../documents/support.ts";

const picture = readFileSync("test/fixtures/models/images/small.png");

test("tokens follow the language", () => {
  expect([
    exactMatch("The 1,200 boats.", "1200 Boats"),
    exactMatch("๔๒", "42"),
    exactMatch("-5", "5"),
    exactMatch("A", "The"),
  ]).toEqual([1, 1, 0, 0]);
  expect([tokenF1("安全风险", "风险"), tokenF1("สิทธิและเสรีภาพ", "เสรีภาพ")]).toEqual([2 / 3, 0.5]);
  expect(similarity("𠮷a", "𠮷b")).toBe(0.5);
});

test("a measure is 1 for the answer itself, and never outside 0 to 1", async () => {
  const text = fc.string({ unit: "binary" });
  await fc.assert(
    fc.property(
      text,
      text,
      fc.constantFrom(anls, exactMatch, tokenF1),
      (a, b, measure) => measure(a, a) === 1 && measure(a, b) >= 0 && measure(a, b) <= 1,
    ),
    seeded,
  );
});

test("questions are answered, judged, averaged by language, written out and resumed", async () => {
  const questions = [
    {
      pdf: "a.pdf",
      question: "How many carpenters?",
      answer: 42,
      evidence_pages: [3],
      evidence_elements: ["p3e2", "p9e9"],
    },
    { pdf: "a.pdf", question: "Where was it founded?", answer: "Lisbon", evidence_pages: [1] },
    { pdf: "a.pdf", question: "有多少 carpenters 在工厂？", answer: "42 人" },
  ];
  const folder = await folderWith({ "a.pdf": report(), "q.jsonl": toJsonLines(questions) });
  const [{ options }, judge] = [
    await mockEndpoint("42."),
    await mockEndpoint((response, body) => complete(response, /Lisbon/.test(body.messages[0].content) ? "No" : "Yes")),
  ];
  const settings = {
    ...options,
    data: join(folder, "q.jsonl"),
    method: "retrieval",
    top: 1,
    progress: join(folder, "progress"),
  };
  const out = join(folder, "answers.jsonl");
  vi.stubEnv("DOCHOP_API_KEY", "key-for-tests");
  onTestFinished(() => void vi.unstubAllEnvs());
  const result = await evaluateQuestions({
    ...settings,
    out,
    judge: judge.options.model,
    judgeEndpoint: judge.options.endpoint,
  });
  expect(judge.requests[0].headers.authorization).toBeUndefined();
  expect(await holdsQuestions(settings.data)).toBe(true);
  expect(result).toMatchObject({ count: 3, accuracy: 1 / 3, pageRecall: 1, elementRecall: 0.5, judged: 2 / 3 });
  expect(result).toMatchObject({ macro: { accuracy: 0.25 }, byLanguage: { en: { accuracy: 0.5 }, zh: { f1: 2 / 3 } } });

  expect(await evaluateQuestions(settings)).toMatchObject({ accuracy: 1 / 3, usage: { calls: 0 } });
  expect(await evaluateQuestions({ data: settings.data, predictions: out })).toMatchObject({ accuracy: 1 / 3 });
  await expect(evaluateQuestions({ ...settings, out })).rejects.toThrow("exists");
  await expect(evaluateQuestions({ ...settings, documents: join(folder, "no") })).rejects.toThrow("--documents");
});

test("benchmarks of pictures show the model the picture alone", async () => {
  const folder = await folderWith({
    "1.png": picture,
    "docvqa.json": JSON.stringify({ data: [{ questionId: 7, question: "Who?", answers: ["Harbor"], image: "1.png" }] }),
    "charts.json": JSON.stringify([
      {
        Question: ["A?", "B?"],
        Answer: ["x", "harbour"],
        "Question Type": "Conversational",
        Year: ["NO", "NO"],
        image: "1.png",
      },
    ]),
    "omni.json": JSON.stringify([{ page_info: { image_path: "1.png" } }]),
  });
  const { options, requests } = await mockEndpoint("Harbour");
  const run = (name, out) => evaluateQuestions({ ...options, data: join(folder, name), out: join(folder, out) });
  const written = (name) => readFileSync(join(folder, name), "utf8");
  expect((await run("docvqa.json", "a.json")).accuracy).toBeCloseTo(6 / 7);
  expect(JSON.parse(written("a.json"))).toEqual([{ questionId: 7, answer: "Harbour" }]);
  expect((await run("charts.json", "b.json")).accuracy).toBe(1);
  expect(requests[1].body.messages[0].content).toMatchObject([
    { type: "image_url" },
    { text: expect.stringMatching(/^A\? x\nB\?/) },
  ]);
  await run("omni.json", "pages");
  expect(written("pages/1.md")).toBe("Harbour");
});

describe.runIf(process.env.DOCHOP_DATA)("the recorded cases", () => {
  const path = (name) => join(process.env.DOCHOP_DATA, "benchmarks", name);
  const read = (name) => readFileSync(path(name), "utf8");
  const near = (values) => values.map((value) => expect.closeTo(value, 5));

  test("MMLongBench-Doc", async () => {
    const { cases, acc, f1 } = JSON.parse(read("mmlongbench-doc/score-cases.json"));
    expect(cases.map(({ pred, answer, answer_format }) => scoreByFormat(pred, answer, answer_format))).toEqual(
      near(cases.map(({ score }) => score)),
    );
    expect(answeringF1(cases.map((each) => ({ ...each, prediction: each.pred })))).toBeCloseTo(f1, 9);
    const samples = cases.map((each) => ({ ...each, doc_id: "a.pdf", question: "?", evidence_pages: "[1]" }));
    const data = join(await folderWith({ "a.json": JSON.stringify(samples) }), "a.json");
    expect((await evaluateQuestions({ data })).accuracy).toBeCloseTo(acc, 9);

    const { options } = await mockEndpoint("M.A.");
    const settings = {
      data: path("mmlongbench-doc/samples.json"),
      documents: path("../longdocs"),
      limit: 2,
      ocr: "none",
      method: "text",
    };
    expect(await evaluateQuestions({ ...options, ...settings })).toMatchObject({
      accuracy: 0.5,
      byKind: { "single page": { accuracy: 1 } },
    });
  });

  test("DocVQA", async () => {
    const cases = read("docvqa/score-cases.jsonl").trim().split("\n").map(JSON.parse);
    expect(
      cases.map(({ answers, prediction }) => Math.max(...answers.map((answer) => anls(prediction, answer)))),
    ).toEqual(near(cases.map(({ score }) => score)));
    const { accuracy } = await evaluateQuestions({
      data: path("docvqa/gold_label.json"),
      predictions: path("docvqa/submission.json"),
    });
    expect(accuracy).toBeCloseTo(0.378, 3);
  });

  test("ChartQAPro", async () => {
    const { per_record, by_type } = JSON.parse(read("chartqapro/expected.json"));
    const { predictions, byKind, accuracy } = await evaluateQuestions({ data: path("chartqapro/predictions.json") });
    expect(predictions.map((each) => each.accuracy)).toEqual(near(per_record));
    expect(Object.keys(by_type).map((kind) => byKind[kind]?.accuracy ?? accuracy)).toEqual(
      near(Object.values(by_type)),
    );
  });

  test("DocBench", async () => {
    expect(await evaluateQuestions({ data: path("docbench/eval_output.jsonl") })).toMatchObject({
      accuracy: 0.75,
      byKind: { metadata: { accuracy: 0 } },
    });
    const predictions = join(await folderWith({ "p.jsonl": '{"id": 1, "answer": "2.20"}' }), "p.jsonl");
    expect(await evaluateQuestions({ data: path("docbench"), predictions })).toMatchObject({
      count: 4,
      accuracy: 0.25,
    });
  });
});
