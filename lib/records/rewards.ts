/** A user's module of reward functions, as one reward. */
import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { z } from "zod";
import { InputError, messageOf } from "../errors.ts";
import { sum } from "../numbers.ts";
import { checkReward, type Reward } from "../train/task.ts";
import { parse } from "../validate.ts";

export type RewardFunction<Row> = (completion: string, row: Row) => Reward | Promise<Reward>;

/** Each exported function is a part. The reward is their sum, weighted by the export `weights`, and otherwise by 1. */
export async function loadRewards(file: string): Promise<RewardFunction<unknown>> {
  const { weights: given = {}, ...exported } = await import(pathToFileURL(resolve(file)).href).catch((error) => {
    throw new InputError(`${file}: cannot be loaded (${messageOf(error)})`, { cause: error });
  });
  const parts = Object.entries(exported).filter(
    (entry): entry is [string, RewardFunction<unknown>] => typeof entry[1] === "function",
  );
  if (parts.length === 0) throw new InputError(`${file}: exports no function`);
  const weight = z.number().default(1);
  const weights = parse(
    z.strictObject(Object.fromEntries(parts.map(([name]) => [name, weight]))),
    given,
    `${file}: weights`,
  );

  return async (completion, row) => {
    const values = await Promise.all(
      parts.map(async ([name, part]) => {
        try {
          return [name, checkReward(await part(completion, row))] as const;
        } catch (error) {
          throw new Error(`${name}: ${messageOf(error)}`, { cause: error });
        }
      }),
    );
    const reward = sum(values.map(([name, value]) => (weights[name] ?? 1) * value));
    return { ...Object.fromEntries(values), reward };
  };
}
