/** Settings from a config: one that is bundled, or a file of the user's. */
import { readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { parse as parseYaml } from "yaml";
import { z } from "zod";
import { InputError, messageOf } from "../errors.ts";
import { readText } from "../json-lines.ts";
import { limits } from "../limits.ts";

const folder = join(import.meta.dirname, "../../configs");

export function bundledConfigs(): string[] {
  return readdirSync(folder).map((file) => basename(file, ".yaml"));
}

/** `options` override the config that they name. The result is not yet checked. */
export async function withConfig({ config, ...options }: { config?: string }): Promise<Record<string, unknown>> {
  if (config === undefined) return options;
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  return { ...(await readConfig(config)), ...Object.fromEntries(given) };
}

async function readConfig(name: string): Promise<Record<string, unknown>> {
  const text = await readText(
    bundledConfigs().includes(name) ? join(folder, `${name}.yaml`) : name,
    limits.settingsBytes,
  ).catch((error) => {
    throw new InputError(`${messageOf(error)}. The bundled configs are ${bundledConfigs().join(", ")}.`);
  });
  try {
    return z.record(z.string(), z.unknown()).parse(parseYaml(text) ?? {});
  } catch (error) {
    const cause = error instanceof z.ZodError ? "expected a mapping of settings" : messageOf(error);
    throw new InputError(`${name}: ${cause}`);
  }
}
