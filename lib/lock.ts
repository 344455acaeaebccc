/** Keeps two runs from writing to one folder. */
import { join } from "node:path";
import lockfile from "proper-lockfile";
import { InputError } from "./errors.ts";

export const lockName = ".lock";
const staleMs = 10_000;

export interface Lock extends AsyncDisposable {
  /** Aborts when `stop` does, or when the lock is lost. */
  signal: AbortSignal;
}

/** The lock of a run that was killed lapses within ten seconds. */
export async function lockFolder(path: string, stop?: AbortSignal): Promise<Lock> {
  const lost = new AbortController();
  const retries = { retries: staleMs / 500 + 4, minTimeout: 500, factor: 1 };
  const onCompromised = (error: Error) => lost.abort(error);
  const unlock = await lockfile
    .lock(path, { lockfilePath: join(path, lockName), stale: staleMs, retries, onCompromised })
    .catch((error) => {
      throw error.code === "ELOCKED" ? new InputError(`Another run is writing to ${path}.`) : error;
    });
  return {
    signal: AbortSignal.any([lost.signal, ...(stop ? [stop] : [])]),
    // A lock that was lost has been reported already.
    [Symbol.asyncDispose]: () => unlock().catch(() => {}),
  };
}
