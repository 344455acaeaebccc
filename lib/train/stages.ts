/** Each stage's step: from a batch of examples to an updated adapter and a line of metrics. */
import { dpoStep } from "./dpo.ts";
import { grpoStep } from "./grpo.ts";
import { sftStep } from "./sft.ts";

export const stepOf = { sft: sftStep, grpo: grpoStep, dpo: dpoStep };
