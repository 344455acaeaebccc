/** Scores a file of completions against their labels, without a model or the images. */
import { z } from "zod";
import { InputError } from "../errors.ts";
import { readJsonLines } from "../json-lines.ts";
import { parse } from "../validate.ts";
import { readLabels, valueSchema } from "./examples.ts";
import { type Scores, scoreCompletion } from "./rewards.ts";

export interface ScoreOptions {
  /** A JSON Lines file of examples. */
  data: string;
  /** A JSON Lines file of `{id, completion}`. An id may come several times. */
  completions: string;
}

export interface ScoredCompletion extends Scores {
  id: string;
}

const lineSchema = z.object({ id: valueSchema, completion: z.string() });

/** One result for each completion, in the file's order. */
export async function score({ data, completions }: ScoreOptions): Promise<ScoredCompletion[]> {
  const labels = new Map((await readLabels(data)).map((example) => [example.id, example]));
  return readJsonLines(completions, (line, source) => {
    const { id, completion } = parse(lineSchema, line, source);
    const label = labels.get(id);
    if (!label) throw new InputError(`${source}: ${data} has no example with the id "${id}"`);
    return { id, ...scoreCompletion(label, completion) };
  });
}
