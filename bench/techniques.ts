/** What each technique saves on a trained model, by switching it off. Times are for one receipt's group of 8. */
import type { Example } from "#lib/derive/examples.js";
import { questionOf } from "#lib/derive/task.js";
import { renderTrace } from "#lib/derive/trace.js";
import { call } from "#lib/engine/engine.js";
import type { Generation, Request, Sampled } from "#lib/engine/native.js";
import { bestSeconds } from "#lib/machine/phases.js";
import type { Model } from "#lib/models/model.js";
import { distributionOf } from "#lib/models/sample.js";

export async function timeTechniques(model: Model, examples: Example[]): Promise<Map<string, number>> {
  const adapter = model.adapter?.handle;
  if (!adapter) throw new Error("The model needs a trained adapter.");
  const turns = examples.map((each) =>
    model.prepareTurns([questionOf(each), { role: "assistant", content: renderTrace(each) }]),
  );
  const prompts = await model.load((await Promise.all(turns)).flat());
  const requests = prompts.map(
    (prompt, index): Request => ({ prompt, samples: 8, key: [index], hints: [prompt.completion] }),
  );
  const distribution = distributionOf(model, { temperature: 1, topK: 0, topP: 1 });
  const policy = { model: model.handle, adapter };

  const times = new Map<string, number>();
  const time = async (name: string, work: () => Promise<unknown>) => {
    times.set(name, (await bestSeconds(work, 1)) / requests.length);
  };
  const generate = (some: Request[], changes: Partial<Generation> = {}) =>
    call("generate", {
      ...policy,
      requests: some,
      distribution,
      maxTokens: 256,
      stopTokens: model.processor.stopTokens,
      pauseTokens: [],
      resume: () => [],
      drafting: true,
      merging: true,
      ...changes,
    });

  await time("vision, which the feature cache saves", () =>
    call("encodeImages", { images: prompts.flatMap(({ images }) => images) }),
  );
  let sampled: Sampled[][] = [];

  const oneByOne = {
    "plain rows": { drafting: false, merging: false },
    "merged rows": { drafting: false },
    "merged rows and drafts": {},
  };
  for (const [name, changes] of Object.entries(oneByOne)) {
    await time(`sampling, ${name}`, async () => {
      for (const request of requests) await generate([request], changes);
    });
  }
  await time(`sampling, and ${requests.length} groups at once`, async () => {
    sampled = await generate(requests);
  });

  const groups = requests.map(({ prompt }, index) => ({ prompt, rollouts: sampled[index] ?? [] }));
  for (const [name, tokens] of Object.entries({ "each sample alone": 1, "as a tree": 2048 })) {
    const batching = { tokens, checkpointing: false, dropout: 0, dropoutKey: [] };
    await time(`update, ${name}`, () => call("backpropagate", { ...policy, groups, loss: { kind: "sft" }, batching }));
  }
  return times;
}
