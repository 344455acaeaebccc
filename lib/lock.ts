/** Keeps two runs from writing to one folder. */
import { join } from "node:path";
import lockfile from "proper-lockfile";
import { InputError } from "./errors.ts";

export const lockName = ".lock";
const staleMs = 10_000;

/** Returns what unlocks it. The lock of a run that was killed lapses within ten seconds. */
export async function lockFolder(path: string, onLost: (error: Error) => void): Promise<() => Promise<void>> {
  const retries = { retries: staleMs / 500 + 4, minTimeout: 500, factor: 1 };
  const unlock = await lockfile
    .lock(path, { lockfilePath: join(path, lockName), stale: staleMs, retries, onCompromised: onLost })
    .catch((error) => {
      throw error.code === "ELOCKED" ? new InputError(`Another run is writing to ${path}.`) : error;
    });
  // A lock that was lost has been reported already.
  return () => unlock().catch(() => {});
}
