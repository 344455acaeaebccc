/** A run's examples: the labelled ones, and whatever is derived or drawn anew for each epoch. */
import type { z } from "zod";
import type { Reporting } from "../progress.ts";
import { lengthsOf, type TrainSettings } from "../train/settings.ts";
import type { TrainingExample } from "../train/task.ts";
import { LabelledColumns } from "./columns/derived.ts";
import type { WithPages } from "./pages.ts";
import type { mixSettings } from "./settings.ts";
import { Random } from "./synth/random.ts";

export type Mixed = WithPages & Pick<TrainingExample, "only">;

export async function mix(
  labelled: WithPages[],
  { derivedFields, syntheticPages, tillPages }: z.output<typeof mixSettings>,
  settings: TrainSettings,
  { signal, onProgress }: Reporting,
): Promise<Mixed[]> {
  const columns = derivedFields > 0 ? new LabelledColumns(labelled) : undefined;
  const { known = labelled, unknown = [] } = columns?.labelled() ?? {};
  const examples: Mixed[] = [...known, ...unknown.map((each) => ({ ...each, only: { stage: "grpo" as const } }))];
  if (columns) {
    const rest =
      unknown.length > 0
        ? ` ${unknown.length} examples pick from a column that no label gives, and serve GRPO only.`
        : "";
    onProgress?.({ note: `The labels give ${columns.count} whole columns.${rest}` });
  }

  const epochs = lengthsOf(settings).flatMap(({ stage, epochs }) =>
    Array.from({ length: epochs }, (_, epoch) => ({ stage, epoch })),
  );
  const kinds = [...Array<"varied">(syntheticPages).fill("varied"), ...Array<"till">(tillPages).fill("till")];
  for (const [index, only] of epochs.entries()) {
    const seed = `${settings.seed}/${only.stage}/${only.epoch}`;
    const fresh: WithPages[] = columns?.derive(derivedFields, new Random(seed)) ?? [];
    for (const [number, kind] of kinds.entries()) {
      signal?.throwIfAborted();
      // Fonts and the canvas are loaded only for a run that draws.
      const { drawExamples } = await import("./synth/kinds-of-page.ts");
      fresh.push(...(await drawExamples(kind, `${seed}/${number}`)));
      onProgress?.({ task: "drawing", done: index * kinds.length + number + 1, total: epochs.length * kinds.length });
    }
    for (const example of fresh) examples.push({ ...example, only });
  }
  return examples;
}
