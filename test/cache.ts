/** Each run of the tests parses documents afresh, in a cache of its own. Only fetched packages are shared with the user's. */
import { mkdirSync, mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { cacheFolder } from "../lib/cache.ts";

export default function setup() {
  const [packages, own] = [cacheFolder("packages"), mkdtempSync(join(tmpdir(), "dochop-cache-"))];
  process.env.HF_HOME ||= join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "huggingface");
  process.env.XDG_CACHE_HOME = own;
  for (const folder of [packages, cacheFolder()]) mkdirSync(folder, { recursive: true });
  symlinkSync(packages, cacheFolder("packages"));
  return () => rmSync(own, { recursive: true });
}
