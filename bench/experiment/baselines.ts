/** What DocMIDE is compared with: the untuned model with a picture or with OCR, and standard fine-tuning. */
import { availableParallelism } from "node:os";
import pLimit from "p-limit";
import { analyse } from "#lib/derive/analysis.js";
import { readExamples } from "#lib/derive/examples.js";
import { operators } from "#lib/derive/operators.js";
import { type WithPages, withPages } from "#lib/derive/pages.js";
import { scoreCompletion } from "#lib/derive/rewards.js";
import { deriveSettings } from "#lib/derive/settings.js";
import { questionOf } from "#lib/derive/task.js";
import { absent, renderOperation, type Trace } from "#lib/derive/trace.js";
import { equal, fold, toNumber } from "#lib/derive/values.js";
import type { ImageSource } from "#lib/documents/image.js";
import { type DeriveOptions, type Model, parse, train } from "#lib/index.js";
import { withConfig } from "#lib/train/config.js";

/** SFT on free-form reasoning, then GRPO on the answer alone. */
export async function trainStandard({ onProgress, ...options }: DeriveOptions) {
  const {
    data = "",
    limit,
    plain,
    derivedFields,
    syntheticPages,
    tillPages,
    ...settings
  } = deriveSettings.parse(await withConfig(options));
  const labelled = await withPages((await readExamples(data)).slice(0, limit), {});
  const examples = labelled.map((each) => ({
    ...each,
    messages: [questionOf({ ...each, images: each.pages }), { role: "assistant" as const, content: inProse(each) }],
  }));
  return train({ ...settings, onProgress, examples, reward: (text, label) => scoreCompletion(label, text).answer });
}

/** Like the paper's examples of the baseline, it names the values and then does all the arithmetic in one leap. */
function inProse({ plan, evidence, steps, answer }: Trace): string {
  const found = evidence.length > 0 ? `The page shows ${evidence.join(", ")}.` : "The page does not give that.";
  const working = steps.length > 0 ? ` So ${inOneLeap(steps)} = ${answer}.` : "";
  return `The question is about ${plan}. ${found}${working}\n<answer>${answer}</answer>`;
}

function inOneLeap(steps: Trace["steps"]): string {
  const pending: { result: string; op: string; parts: string[]; text: string }[] = [];
  for (const { op, args, result } of steps) {
    const { symbol, associative } = operators[op];
    const parts = args.flatMap((arg) => {
      const place = pending.findLastIndex((each) => each.result === arg && (each.op === op || !associative || symbol));
      const [earlier] = place < 0 ? [] : pending.splice(place, 1);
      if (!earlier) return op === "count" && arg === "0" ? [] : [arg];
      if (earlier.op === op && (associative || op === "count")) return earlier.parts;
      return [symbol && !earlier.text.endsWith(")") ? `(${earlier.text})` : earlier.text];
    });
    pending.push({ result, op, parts, text: renderOperation({ op, args: parts }) });
  }
  return pending.at(-1)?.text ?? "";
}

const instruction = "If the page does not give it, say so. Give a very brief answer.";

/** The model is asked in plain words, and any reply that states the answer counts. With OCR, it gets the text and no picture. */
export async function evaluateUntuned(model: Model, examples: WithPages[], withOcr: boolean) {
  const texts = new Map<ImageSource, string>();
  const all = withOcr ? [...new Set(examples.flatMap(({ pages }) => pages))] : [];
  await pLimit(availableParallelism()).map(all, async (page) => texts.set(page, `${(await parse(page))[0]?.text}\n\n`));
  const questions = examples.map(({ pages, field }) => [
    ...pages.map((image) =>
      withOcr ? { type: "text" as const, text: texts.get(image) ?? "" } : { type: "image" as const, image },
    ),
    {
      type: "text" as const,
      text: `What is the ${field.key.replaceAll("_", " ")}? ${field.description} ${instruction}`,
    },
  ]);
  const replies: string[] = [];
  while (questions.length > 0) {
    const batch = await model.generateAll(questions.splice(0, 96), { temperature: 0, maxTokens: 128 });
    replies.push(...batch.flat().map(({ text }) => text));
  }
  const judged = examples.map((example, index) => {
    const completion = replies[index] ?? "";
    const reading = { evidence: [], steps: [], answer: completion, completion, confidence: 0 };
    return { example, reading, correct: states(completion, example.answer) };
  });
  const predictions = judged.map(({ example: { id }, reading: { completion }, correct }) => ({
    id,
    completion,
    correct,
  }));
  return { ...analyse(judged), predictions };
}

/** A number must be the reply's last. Text may stand anywhere, as whole words. */
function states(reply: string, answer: string): boolean {
  if (toNumber(answer)) return equal(reply.match(/\(\d[\d.,]*\)|-?\d(?:[\d.,]*\d)?/g)?.at(-1) ?? "", answer);
  const words = (text: string) => ` ${fold(text).replace(/\W+/g, " ").trim()} `;
  const accepted = answer === absent ? [absent, "no", "not", "none", "n/a", "unanswerable"] : [answer];
  return accepted.some((text) => words(reply).includes(words(text)));
}
