/** Python wheels that the build needs, installed once into the user's cache. */
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from "node:fs";
import { cacheFolder } from "../cache.ts";
import { EngineError } from "../errors.ts";

/** Tries each list of pip's arguments in turn, and returns the folder. */
export function installWheels(name: string, attempts: string[][], remedy: string): string {
  const folder = cacheFolder(name);
  if (existsSync(folder)) return folder;
  console.error(`Installing ${name} into ${folder}, once.`);
  mkdirSync(cacheFolder(), { recursive: true });
  let complaint = "";
  for (const attempt of attempts) {
    // Moved into place whole, so that an interrupted install is never mistaken for a finished one.
    const partial = mkdtempSync(`${folder}.partial-`);
    try {
      const args = ["-m", "pip", "install", "--quiet", "--no-compile", "--target", partial, ...attempt];
      execFileSync("python3", args, { stdio: "pipe" });
      if (!existsSync(folder)) renameSync(partial, folder);
      return folder;
    } catch (error) {
      complaint = String(error);
    } finally {
      rmSync(partial, { recursive: true, force: true });
    }
  }
  throw new EngineError(`Cannot install ${name}. Install python3 with pip, or ${remedy}.\n${complaint}`);
}
