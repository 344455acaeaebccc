/** Opens the evaluator, and says whose labels a run's are. */
import { InputError } from "../errors.ts";
import { openJudge } from "../eval/judge.ts";
import type { Responder } from "../models/responder.ts";
import type { Reporting } from "../progress.ts";
import type { WorkshopSettings } from "./settings.ts";

/** Undefined unless one is named. */
export async function openEvaluator(settings: WorkshopSettings, reporting: Reporting): Promise<Responder | undefined> {
  const { evaluator, evaluatorEndpoint } = settings;
  if (evaluator) return openJudge(evaluator, evaluatorEndpoint, settings, reporting);
  if (evaluatorEndpoint) throw new InputError("evaluatorEndpoint needs evaluator, the model's name.");
  return undefined;
}

export function labelledBy(generator?: Responder, evaluator?: Responder) {
  return {
    labels: generator || evaluator ? "model-labelled" : "by construction",
    generator: generator?.name ?? "scripted",
    evaluator: evaluator?.name ?? "rules",
  };
}
