/** Loads the addon, and calls it with promises, abort signals and named errors. */
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { EngineError, InputError, MemoryError, ModelError, messageOf } from "../errors.ts";
import type { Addon, Pending } from "./native.ts";

type Argument<Name extends keyof Addon> = Parameters<Addon[Name]>[0];
type Result<Name extends keyof Addon> = ReturnType<Addon[Name]> extends Pending<infer T> ? T : never;

const addonFile = fileURLToPath(new URL("../../build/cmake/Release/dochop.node", import.meta.url));
// Not `npm rebuild`, which does nothing where install scripts are turned off.
const buildScript = fileURLToPath(new URL("../../dist/engine/build.js", import.meta.url));
export const howToBuild = `To build it, run: node '${buildScript.replaceAll("'", "'\\''")}'`;
let loaded: Addon | undefined;

/** Calls a function that answers at once. */
export function callNow<Name extends keyof Addon>(name: Name, argument: Argument<Name>): ReturnType<Addon[Name]> {
  loaded ??= loadAddon();
  try {
    return (loaded[name] as (argument: Argument<Name>) => ReturnType<Addon[Name]>)(argument);
  } catch (error) {
    throw named(error);
  }
}

/** Calls a function that computes on the engine's thread. An aborted call ends within a layer's time. */
export async function call<Name extends keyof Addon>(
  name: Name,
  argument: Argument<Name>,
  signal?: AbortSignal,
): Promise<Result<Name>> {
  signal?.throwIfAborted();
  const { promise, abort } = callNow(name, argument) as Pending<Result<Name>>;
  signal?.addEventListener("abort", abort);
  try {
    return await promise;
  } catch (error) {
    throw signal?.aborted ? signal.reason : named(error);
  } finally {
    signal?.removeEventListener("abort", abort);
  }
}

function loadAddon(): Addon {
  if (!existsSync(addonFile)) throw new EngineError(`The native engine has not been built. ${howToBuild}`);
  try {
    const addon: Addon = createRequire(import.meta.url)(addonFile);
    process.once("exit", () => addon.stop({}));
    return addon;
  } catch (error) {
    throw new EngineError(
      `The native engine does not load, perhaps because libtorch moved: ${messageOf(error)}. ${howToBuild}`,
    );
  }
}

function named(error: unknown): Error {
  const { code } = error as { code?: string };
  const Kind = [InputError, ModelError, MemoryError].find(({ name }) => name === code) ?? EngineError;
  return new Kind(messageOf(error));
}
