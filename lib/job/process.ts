/** One of the processes that `gpus` starts. Its launcher sends the options, and is told how it goes. */
import { once } from "node:events";
import { InputError, messageOf } from "../errors.ts";
import type { Progress } from "../progress.ts";
import type { Report } from "../train/launch.ts";
import { trainFromFiles } from "./train.ts";

const interruption = new AbortController();
for (const event of ["SIGINT", "SIGTERM", "disconnect"]) process.on(event, () => interruption.abort());
const tell = (report: Report) => new Promise((resolve) => process.send?.(report, resolve));

const [options] = await once(process, "message");
try {
  const onProgress = process.env.RANK === "0" ? (progress: Progress) => void tell({ progress }) : undefined;
  await tell({ result: await trainFromFiles({ ...options, signal: interruption.signal, onProgress }) });
} catch (error) {
  if (!interruption.signal.aborted) await tell({ failure: messageOf(error), isInput: error instanceof InputError });
  process.exitCode = 1;
}
if (process.connected) process.disconnect?.();
