/** Runs one training in several processes on this machine. They meet through a file, and then talk on loopback. */
import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { EngineError, InputError } from "../errors.ts";
import type { Progress, Reporting } from "../progress.ts";
import type { TrainResult } from "./train.ts";

/** What a process tells its launcher. */
export type Report = { progress: Progress } | { result: TrainResult } | { failure: string; isInput: boolean };

/** After one process ends badly, the others have this long to save their work. */
const graceMs = 30_000;

/** `script` is sent the options, and answers with reports. The first failure is the cause of any others. */
export async function launch(
  script: URL,
  size: number,
  options: object,
  { signal, onProgress }: Reporting,
): Promise<TrainResult> {
  signal?.throwIfAborted();
  const folder = await mkdtemp(join(tmpdir(), "dochop-team-"));
  const shared = { WORLD_SIZE: `${size}`, LOCAL_WORLD_SIZE: `${size}`, DOCHOP_RENDEZVOUS_FILE: join(folder, "store") };
  const children = Array.from({ length: size }, (_, rank) =>
    fork(script, { execArgv: [], env: { ...process.env, ...shared, RANK: `${rank}`, LOCAL_RANK: `${rank}` } }),
  );
  let [result, failure]: [TrainResult?, Error?] = [];
  const stop = () => {
    for (const child of children) {
      child.kill();
      setTimeout(() => child.kill("SIGKILL"), graceMs).unref();
    }
  };

  const follow = async (child: ChildProcess, rank: number) => {
    child.on("message", (report: Report) => {
      if ("progress" in report) onProgress?.(report.progress);
      else if ("result" in report) result ??= report.result;
      else failure ??= new (report.isInput ? InputError : EngineError)(report.failure);
    });
    child.send(options);
    const [code, killedBy] = await once(child, "close");
    if (code === 0) return;
    const ended = new EngineError(
      `Process ${rank} ended with ${killedBy ?? `status ${code}`}. The same command resumes.`,
    );
    failure = killedBy && !child.killed ? ended : (failure ?? ended);
    stop();
  };
  signal?.addEventListener("abort", stop);
  try {
    await Promise.all(children.map(follow));
  } finally {
    signal?.removeEventListener("abort", stop);
    await rm(folder, { recursive: true });
  }
  signal?.throwIfAborted();
  if (failure || !result) throw failure;
  return result;
}
