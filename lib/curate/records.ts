/** One question's trajectories as training records, in TRL's formats, and as the measures of the paper's Table 5. */
import { isDeepStrictEqual } from "node:util";
import type { Step } from "../agent/state.ts";
import type { Message } from "../models/chat.ts";
import { sum } from "../numbers.ts";
import { returnOf, type Scores } from "./evaluators.ts";

export interface Trajectory {
  answer?: string;
  steps: Step[];
  scores: Scores;
  /** How many simulations ended in it. */
  times: number;
  /** Pictures are paths from the run's folder. */
  messages: Message<string>[];
}

export function demonstrationsOf(trajectories: Trajectory[]) {
  return trajectories
    .filter(({ scores }) => scores.outcome === 1)
    .map(({ scores, messages }) => ({ return: returnOf(scores), messages }));
}

/** Equation 13. What two trajectories start with is the prompt: its terms in the loss would cancel. */
export function pairsOf(trajectories: Trajectory[]) {
  // Returns are sixths, which rounding must not tell apart.
  const sixths = ({ scores }: Trajectory) => Math.round(6 * returnOf(scores));
  return trajectories.flatMap((better) =>
    trajectories
      .filter((worse) => sixths(better) > sixths(worse))
      .map((worse) => {
        const fork = better.messages.findIndex((message, place) => !isDeepStrictEqual(message, worse.messages[place]));
        return {
          returns: [returnOf(better.scores), returnOf(worse.scores)],
          prompt: better.messages.slice(0, fork),
          chosen: better.messages.slice(fork),
          rejected: worse.messages.slice(fork),
        };
      }),
  );
}

/** Different sequences of skills, as a share of the rollouts. */
export function diversityOf(trajectories: Trajectory[]): number | undefined {
  const sequences = new Set(trajectories.map(({ steps }) => steps.map(({ skill }) => skill).join()));
  return sequences.size > 0 ? sequences.size / sum(trajectories.map(({ times }) => times)) : undefined;
}
