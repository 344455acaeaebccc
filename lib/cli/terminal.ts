/** Progress on standard error, results on standard output, and Ctrl-C as an abort signal. */
import cliProgress from "cli-progress";
import type { Usage } from "../models/responder.ts";
import type { Progress, Reporting } from "../progress.ts";
import type { Spending } from "../workshop/workshop.ts";

export class Interrupted extends Error {}

const logSeconds = 10;

/** Runs a library call, and prints its result as JSON or in words. */
export async function runCommand<T>(
  json: boolean | undefined,
  work: (reporting: Reporting) => Promise<T>,
  words: (result: T) => string,
): Promise<T> {
  const result = await runInTerminal(work);
  console.log(json ? JSON.stringify(result) : words(result));
  return result;
}

/** `print` writes to standard output without tearing the progress bar. */
export async function runInTerminal<T>(
  work: (reporting: Reporting, print: (text: string) => void) => Promise<T>,
): Promise<T> {
  // Only the first signal is caught, so a second one ends the process at once.
  const interruption = new AbortController();
  for (const name of ["SIGINT", "SIGTERM"]) {
    process.once(name, () => interruption.abort(new Interrupted()));
  }
  const display = new Display();
  const print = (text: string) => {
    if (process.stdout.isTTY) display.close();
    console.log(text);
  };
  return work({ signal: interruption.signal, onProgress: (progress) => display.show(progress) }, print).finally(() =>
    display.close(),
  );
}

/** Text from a document or a file's name must not steer the terminal. */
export function printable(text: string): string {
  return text.replace(/\p{Cc}/gu, "\ufffd");
}

export function printableLines(text: string): string {
  return text.split("\n").map(printable).join("\n");
}

/** A bar on a terminal, and a line now and then in a log. */
class Display {
  #task:
    | { name: string; firstDone: number; startedAt: number; loggedAt: number; bar: cliProgress.SingleBar }
    | undefined;

  show(progress: Progress): void {
    if ("note" in progress) {
      this.close();
      console.error(progress.note);
      return;
    }
    const { task: name, done, total, detail } = progress;
    const now = performance.now() / 1000;
    if (this.#task?.name !== name) {
      this.close();
      const bar = new cliProgress.SingleBar({ format: "{bar} {line}", barsize: 24, clearOnComplete: true });
      bar.start(total, done, { line: name });
      this.#task = { name, firstDone: done, startedAt: now, loggedAt: now, bar };
    }
    const { firstDone, startedAt, loggedAt, bar } = this.#task;
    const left = ((now - startedAt) / (done - firstDone)) * (total - done);
    const amount = total < 1e6 ? `${done}/${total}` : `${Math.floor((100 * done) / total)}%`;
    const line = [`${name} ${amount}`, detail, Number.isFinite(left) && `${duration(left)} left`]
      .filter(Boolean)
      .join(", ");
    bar.update(done, { line });
    if (process.stderr.isTTY || now - loggedAt < logSeconds) return;
    this.#task.loggedAt = now;
    console.error(line);
  }

  close(): void {
    this.#task?.bar.stop();
    this.#task = undefined;
  }
}

function duration(seconds: number): string {
  return seconds < 100 ? `${Math.round(seconds)} s` : `${Math.round(seconds / 60)} min`;
}

export function describeUsage({ calls, promptTokens, completionTokens }: Usage): string {
  return `${calls} calls, with ${promptTokens} prompt and ${completionTokens} reply tokens`;
}

export function describeSpending({ usage, failedCalls, isComplete }: Spending): string {
  const failed = failedCalls > 0 ? ` ${failedCalls} more failed: the same command tries them again.` : "";
  return `${describeUsage(usage)}.${failed}${isComplete ? "" : " The budget ran out: raise it to go on."}`;
}

/** By default, the first column is aligned left and the others right. */
export function table(rows: string[][], isRight = (column: number) => column > 0): string {
  const widths = (rows[0] ?? []).map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  const pad = (cell: string, column: number) => cell[isRight(column) ? "padStart" : "padEnd"](widths[column] ?? 0);
  return rows.map((row) => row.map(pad).join("  ").trimEnd()).join("\n");
}
