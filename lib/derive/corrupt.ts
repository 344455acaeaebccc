/** A wrong trace to set against a labelled one in DPO: one value is misread, and the working follows from it. */
import { compute } from "./operators.ts";
import type { Random } from "./synth/random.ts";
import { absent, type Trace } from "./trace.ts";

export function corrupted({ plan, column, evidence, steps, answer }: Trace, random: Random): Trace {
  if (evidence.length === 0) return { plan, evidence: ["0"], steps: [], answer: "0" };
  const victim = random.pick(evidence.filter((value) => /\d/.test(value)));
  if (victim === undefined) return { plan, evidence: [], steps: [], answer: absent };

  const { index } = random.pick([...victim.matchAll(/\d/g)]);
  const digit = 1 + ((Number(victim[index]) + random.integer(0, 7)) % 9);
  const changed = new Map([[victim, victim.slice(0, index) + digit + victim.slice(index + 1)]]);
  const read = (value: string) => changed.get(value) ?? value;
  const misread = {
    plan,
    column: column && { ...column, values: column.values.map(read) },
    evidence: evidence.map(read),
  };
  const worked = steps.map(({ op, args, result }) => {
    const operation = { op, args: args.map(read) };
    const step = { ...operation, result: compute(operation) ?? result };
    // A maximum's result is a value of the page, which stays what it was elsewhere.
    if (!evidence.includes(result)) changed.set(result, step.result);
    return step;
  });
  return { ...misread, steps: worked, answer: worked.at(-1)?.result ?? read(answer) };
}
