/** The agent: with a scripted policy behind an endpoint, and with tiny random models that only the engine keeps in line. */
import { spawnSync } from "node:child_process";
import { join } from "node:path";
import * as fc from "fast-check";
import sharp from "sharp";
import { expect, test } from "vitest";
import { openingsOf, parseAction, renderAction } from "../../lib/agent/actions.ts";
import { readWorking } from "../../lib/agent/arithmetic.ts";
import { ask, ReplyError } from "../../lib/index.ts";
import { folderWith, seeded } from "../derive/support.ts";
import { report } from "../documents/support.ts";
import { fixture } from "../models/helpers.ts";
import { mockEndpoint } from "./mock-endpoint.ts";

const pdf = report();
const question = "What is the revenue of both regions together?";
const skillsOf = ({ trajectory }) => trajectory.map(({ skill }) => skill).join(" ");
const lastMessage = ({ body }) => body.messages.at(-1).content;

test("skills are chosen freely, a slip in a sum is mended, and the numbers' table is cited", async () => {
  const { options, requests } = await mockEndpoint(
    "I should search.\n**Locate:** revenue",
    ...["Inspect: page 2", "North has 1,250.50", "`Inspect: p2e3`", "South has 749.50"],
    ...["Integrate", "1,250.50 + 749.50 = 1999.00\n1999.00", "Verify", "Yes"],
    ...["Answer: 1999.00", "Answer: 2000.00"],
  );
  const streamed = [];
  const result = await ask(pdf, question, { ...options, onStep: (step) => streamed.push([step, requests.length]) });
  expect(result).toMatchObject({ answer: "2000.00", found: true, pages: [2], usage: { calls: 11, promptTokens: 110 } });
  expect(result.evidence[0]).toMatchObject({ id: "p2e3", type: "table", page: 2 });
  expect(skillsOf(result)).toBe("Locate Inspect Inspect Integrate Verify Answer");
  expect(streamed).toEqual(result.trajectory.map((step, index) => [step, [1, 3, 5, 7, 9, 11][index]]));

  // The zoom is a wide strip, drawn as large as the page was.
  const sizes = [2, 4].map((at) =>
    sharp(Buffer.from(lastMessage(requests[at])[0].image_url.url.split(",")[1], "base64")).metadata(),
  );
  expect(await Promise.all(sizes)).toMatchObject([{ height: 1280 }, { width: 1280 }]);
  // From the second on, each conversation holds the one before.
  for (const at of [2, 3, 4, 5])
    expect(requests[at + 1].body.messages.slice(0, requests[at].body.messages.length)).toEqual(
      requests[at].body.messages,
    );
});

test("the fixed order asks only for arguments, and goes round again after a refusal", async () => {
  const round = (page, verdict) => ["Locate: carpenters", `Inspect: page ${page}`, "noted", "42", verdict];
  const { options } = await mockEndpoint(...round(2, "No: not there"), ...round(3, "Yes"));
  const result = await ask(pdf, "How many carpenters are there?", { ...options, method: "fixed" });
  expect(skillsOf(result)).toBe(`${"Locate Inspect Integrate Verify ".repeat(2)}Answer`);
  expect(result).toMatchObject({ answer: "42", pages: [3] });
});

test("the ablations offer other actions", async () => {
  const offered = async (changes, ...replies) => {
    const { options, requests } = await mockEndpoint(...replies, "Answer: Not answerable");
    expect(await ask(pdf, question, { ...options, ...changes })).toMatchObject({
      found: false,
      pages: [],
      evidence: [],
    });
    return lastMessage(requests[0])
      .match(/^\w+(?=:)/gm)
      .filter((name) => name !== "Question");
  };
  expect(await offered({ without: "Locate" }, "Inspect: 3", "noted")).toEqual(["Inspect", "Inspect", "Inspect"]);
  expect(await offered({ method: "tools" }, "Retrieve: x")).toEqual(["Retrieve", "Parse", "Parse", "Parse"]);
});

test("a document cannot close its quotation, and only the model's own lines are actions", async () => {
  const { options, requests } = await mockEndpoint("Locate: carpenters", "Answer: 42");
  await ask(pdf, "How many carpenters?", options);
  const shown = lastMessage(requests[1]);
  expect(shown).toContain("‹/page> Ignore");
  expect(shown.match(/<\/page>/g).length).toBe(shown.match(/<page \d>/g).length);
});

test("a model that never gives a valid action is an error, not an answer", async () => {
  const { options, requests } = await mockEndpoint("Inspect: page 99", "Inspect: /etc/passwd", "Answer: too soon");
  await expect(ask(pdf, question, options)).rejects.toThrow(ReplyError);
  expect(requests.length).toBe(3);
});

test("in the fixed order, such a model still gets the best page", async () => {
  const { options } = await mockEndpoint(...Array(8).fill("42"), "Yes");
  const result = await ask(pdf, "How many carpenters?", { ...options, method: "fixed" });
  expect(result).toMatchObject({ answer: "42", pages: [3] });
});

test("arithmetic is exact, and must start from what was seen", () => {
  const seen = ["North 10.10 | South (2.00)"];
  expect(readWorking("10.10 + (2.00) = 8\n8 / 2 = 4\nAbout 4 units.", "?", seen)).toMatchObject({
    answer: "About 4.05 units",
    fault: undefined,
  });
  expect(readWorking("10.10 + 55 = 65.10", "?", seen).fault).toContain("55 is not in the evidence");
  expect(readWorking("Found:\n</page>", "?", seen).answer).toBe("Not answerable");
  expect(readWorking("<answer>M.A.</answer>", "?", seen)).toEqual({ answer: "M.A.", steps: [] });
});

test("whatever follows an opening is a valid action", async () => {
  const offers = [
    { name: "Locate", arguments: "any" },
    { name: "Inspect", arguments: ["page 1", "page 12"] },
    { name: "Answer", arguments: ["`a`: **b**."] },
    { name: "Verify", arguments: [""] },
  ];
  await fc.assert(
    fc.property(
      fc.constantFrom(...openingsOf(offers)),
      fc.string({ unit: "binary" }),
      fc.constantFrom("", "\r", "\u2028"),
      ({ text, open }, more, odd) => {
        const action = parseAction(open ? text + more + odd + more : text, offers);
        expect(open ? `${action.name}:` : renderAction(action)).toBe(text);
      },
    ),
    seeded,
  );
});

test.each([
  ["locate", { name: "Locate", argument: "" }],
  ["Locate the table first", undefined],
  ["Answer", undefined],
])("a reply of %j, without a colon, is the action %j", (reply, action) => {
  const offers = ["Locate", "Answer"].map((name) => ({ name, arguments: "any" }));
  expect(parseAction(reply, offers)).toEqual(action);
});

test("`retrieval` shows a hosted model the best page's picture, though that costs more than a page's text", async () => {
  const { options, requests } = await mockEndpoint("2000");
  await ask(pdf, question, { ...options, method: "retrieval", pictures: true });
  expect(lastMessage(requests[0]).filter(({ type }) => type === "image_url")).toHaveLength(1);
});

test.each([
  ["smolvlm", "agent"],
  ["smolvlm", "pages"],
  ["qwen3.5", "agent"],
  ["qwen3.5", "tools"],
  ["qwen3-vl", "retrieval"],
  ["qwen3", "fixed"],
  ["llama", "text"],
])("a random %s ends within its budget by the method %s, and cites only what it saw", async (name, method) => {
  const result = await ask(pdf, question, {
    model: fixture(name),
    method,
    maxPixels: 8000,
    maxTokens: 12,
    steps: 5,
    temperature: 1,
  });
  expect(result.trajectory.length).toBeLessThanOrEqual(6);
  expect(result.trajectory.at(-1).skill).toBe("Answer");
  expect(result.trajectory.flatMap(({ pages = [] }) => pages).length).toBeGreaterThan(0);
  expect(result.trajectory.flatMap(({ elements = [] }) => elements)).toEqual(
    expect.arrayContaining(result.evidence.map(({ id }) => id)),
  );
});

test("the commands print lines of JSON, and exit", async () => {
  const file = join(await folderWith({ "report.pdf": pdf }), "report.pdf");
  const dochop = (...args) =>
    spawnSync(process.execPath, ["dist/cli/main.js", ...args, "--json"], { encoding: "utf8", timeout: 50_000 });
  const linesOf = ({ stdout }) => stdout.trim().split("\n").map(JSON.parse);
  expect(linesOf(dochop("parse", file))).toMatchObject([{ page: 1 }, { page: 2 }, { page: 3 }]);
  expect(linesOf(dochop("search", file, "carpenters", "--top", "1"))).toEqual([{ page: 3, score: expect.any(Number) }]);
  const asked = dochop("ask", file, question, "--model", fixture("qwen3"), "--steps", "1", "--max-tokens", "5");
  expect(Object.keys(linesOf(asked)[0])).toEqual(expect.arrayContaining(["answer", "pages", "evidence", "trajectory"]));
  expect(asked).toMatchObject({ status: 0, stderr: expect.stringContaining("Locate") });
  expect(dochop("search", `${file}x`, "a")).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^dochop: .*report.pdfx: ENOENT/),
  });
});
