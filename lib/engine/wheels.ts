/** Python wheels that the build needs, installed once into the user's cache. */
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { cacheFolder, PartialFolder } from "../cache.ts";
import { EngineError } from "../errors.ts";

/** Tries each list of pip's arguments in turn, and returns the folder. */
export function installWheels(name: string, attempts: string[][], remedy: string): string {
  const folder = cacheFolder(name);
  if (existsSync(folder)) return folder;
  console.error(`Installing ${name} into ${folder}, once.`);

  let complaint = "";
  for (const attempt of attempts) {
    using partial = new PartialFolder(folder);
    try {
      const args = ["-m", "pip", "install", "--quiet", "--no-compile", "--target", partial.path, ...attempt];
      execFileSync("python3", args, { stdio: "pipe" });
      partial.finish();
      return folder;
    } catch (error) {
      complaint = String(error);
    }
  }
  throw new EngineError(`Cannot install ${name}. Install python3 with pip, or ${remedy}.\n${complaint}`);
}
