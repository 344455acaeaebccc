/** Where dochop keeps what it can make again. */
import { homedir } from "node:os";
import { join } from "node:path";

export function cacheFolder(...names: string[]): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "dochop", ...names);
}
