/** dochop's side of a job: the steps that `train` takes, on examples in the order that TRL sees them. */
import { call } from "#lib/engine/engine.js";
import { Adapter } from "#lib/models/adapter.js";
import type { Message } from "#lib/models/chat.js";
import { loadModel } from "#lib/models/model.js";
import { Items } from "#lib/train/items.js";
import { limitMemory, planRun } from "#lib/train/memory.js";
import { trainSettings } from "#lib/train/settings.js";
import { stepOf } from "#lib/train/stages.js";
import { Team } from "#lib/train/team.js";
import type { Job, Timing } from "./job.ts";

const job: Job = JSON.parse(process.argv[2] ?? "");
const settings = {
  ...trainSettings.parse({
    stage: job.stage,
    groupSize: job.groupSize,
    promptsPerStep: job.promptsPerStep,
    memory: job.memory,
  }),
  maxTokens: job.maxTokens ?? 128,
};
const model = await loadModel({
  model: job.model,
  adapter: job.adapter,
  maxPixels: job.maxPixels,
  device: job.device ?? "cpu",
});
const adapter = model.adapter ?? (await Adapter.create(model, { ...settings, vision: false }));
if (job.fixedLength) model.processor.bannedTokens.push(...model.processor.stopTokens);

const examples = job.examples.map(({ image, prompt, completion, rejected }) => {
  const messages: Message<string>[] = [
    {
      role: "user",
      content: [
        { type: "image", image },
        { type: "text", text: prompt },
      ],
    },
  ];
  const reply = (content?: string) => (content === undefined ? undefined : [{ role: "assistant" as const, content }]);
  return { messages, chosen: reply(completion), rejected: reply(rejected) };
});
// As in the peer, a sample's reward is its place in its group, so that no group is flat.
let rewarded = 0;
const task = { examples, reward: () => rewarded++ % settings.groupSize };
const prepared = new Items(adapter, task);
const survey = await prepared.survey({});
const items = await prepared.load(survey.entries);
await limitMemory(model, job.memory);
const planner = planRun(adapter, survey, settings, Team.alone);
const frozen = job.stage === "dpo" && {
  reference: await adapter.copy(),
  referenceMargins: new Float32Array(items.length).fill(Number.NaN),
};

const timing: Required<Timing> = {
  stepSeconds: [],
  promptTokens: [],
  completionTokens: [],
  flatGroups: [],
  phases: [],
  peakBytes: 0,
  plannedBytes: planner.plan.peak,
};
for (let step = 0; step < job.steps; step++) {
  const batch = Array.from(
    { length: job.promptsPerStep },
    (_, i) => items[(step * job.promptsPerStep + i) % items.length] ?? [],
  ).flat();
  if (!job.keepFeatures) model.forgetPictures();
  const start = performance.now();
  const metrics = await stepOf[job.stage](batch, {
    ...frozen,
    team: Team.alone,
    adapter,
    task,
    planner,
    settings,
    step,
    learningRate: 1e-6,
  });
  timing.stepSeconds.push((performance.now() - start) / 1000);
  timing.promptTokens.push(batch.reduce((sum, { question }) => sum + question.tokens.length, 0));
  const labelled = batch
    .flatMap(({ turns, rejected }) => [...turns, ...rejected])
    .reduce((sum, { completion }) => sum + completion.length, 0);
  timing.completionTokens.push(
    metrics.length === undefined ? labelled : Math.round(metrics.length * batch.length * settings.groupSize),
  );
  timing.flatGroups.push((metrics.flatGroups ?? 0) * batch.length);
  timing.phases.push(metrics.seconds);
}
const { device } = model.settings;
timing.peakBytes = device === "cpu" ? process.resourceUsage().maxRSS * 1024 : await call("takePeak", { device });
console.log(JSON.stringify(timing));
