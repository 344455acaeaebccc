/** A command's flags, made from the schema of its settings, so that each setting is described once. */
import { Command, InvalidArgumentError, Option } from "commander";
import { z } from "zod";

/** Flags that are not given stay unset, so that a config file's values and the schema's defaults can apply. */
export function commandFor(name: string, description: string, settings: z.ZodObject): Command {
  const command = new Command(name).description(description);
  const { properties = {} } = z.toJSONSchema(settings, { io: "input" });
  for (const [key, property] of Object.entries(properties)) {
    if (typeof property !== "object") continue;
    const option = optionFor(key, property);
    command.addOption(option);
    if (property.type === "boolean" && property.default === undefined)
      command.option(`--no-${option.name()}`, "the opposite");
  }
  return command.option("--json", "print the result as JSON");
}

function optionFor(key: string, property: z.core.JSONSchema.JSONSchema): Option {
  const flag = `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
  const help = property.default ? `${property.description} (default: ${property.default})` : property.description;
  if (property.type === "boolean") return new Option(flag, help);
  if (property.type === "string") return new Option(`${flag} <${property.enum?.join("|") ?? "text"}>`, help);
  return new Option(`${flag} <number>`, help).argParser((text) => {
    if (text.trim() === "" || Number.isNaN(Number(text))) throw new InvalidArgumentError("It is not a number.");
    return Number(text);
  });
}
