// GRPO with a reward of your own, here for sentences of about 40 characters: node reward.mjs [STEPS]
import { report, train } from "dochop";

const run = await train({
  stage: "grpo",
  model: "HuggingFaceTB/SmolVLM-256M-Instruct",
  out: "runs/brief",
  examples: ["rain", "tea", "trains", "owls"].map((topic) => ({
    messages: [{ role: "user", content: `Write one sentence about ${topic}.` }],
    wanted: 40,
  })),
  reward: (completion, example) => -Math.abs(completion.length - example.wanted),
  steps: Number(process.argv[2] ?? 20),
  maxTokens: 32,
  learningRate: 3e-4,
});
console.log(`The adapter is in ${run.adapter}, and its curves in ${(await report(run.out)).out}`);
