/** Trains on a data set in TRL's formats. */
import { dirname } from "node:path";
import { readAll } from "../json-lines.ts";
import type { Task, TrainingExample } from "../train/task.ts";
import { type TrainOptions, type TrainResult, trainTask } from "../train/train.ts";
import { recordsOf } from "./files.ts";
import type { RewardFunction } from "./rewards.ts";
import { Shelf } from "./shelf.ts";
import { exampleOf } from "./trl.ts";

export type Row = Record<string, unknown>;
type Kept = TrainingExample & { row: Row };

export async function trainRecords(
  {
    files,
    limit = Number.POSITIVE_INFINITY,
    reward,
    ...task
  }: { files: string[]; limit?: number; reward?: RewardFunction<Row> } & Pick<Task, "wholeTurns" | "assistant">,
  options: TrainOptions,
): Promise<TrainResult> {
  using examples = new Shelf<Kept>();
  const folder = dirname(files[0] ?? "");
  await readAll(files.join(", "), recordsOf(files), limit, (row, source) => {
    options.signal?.throwIfAborted();
    examples.push({ ...exampleOf(row, source, folder), row: row as Row });
  });
  return await trainTask<Kept>(
    { ...task, examples, reward: reward && ((completion, { row }) => reward(completion, row)) },
    options,
  );
}
