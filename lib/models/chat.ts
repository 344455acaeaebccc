/** A checkpoint's chat template, and the messages that it renders. */
import { readFile } from "node:fs/promises";
import { Template } from "@huggingface/jinja";
import { z } from "zod";
import { InputError, ModelError, messageOf } from "../errors.ts";
import { type ModelFiles, readJson, readOptionalJson } from "./files.ts";

export type Part<Image> = { type: "text"; text: string } | { type: "image"; image: Image };
export type Content<Image> = string | Part<Image>[];

export interface Message<Image> {
  role: "system" | "user" | "assistant";
  content: Content<Image>;
  /** The start of an assistant's message, or all of it, that was written for the model. Training does not learn it. */
  given?: string;
}

const partSchema = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({
    type: z.literal("image"),
    image: z.union([z.string(), z.instanceof(Uint8Array)], "expected a path or bytes"),
  }),
]);

/** A conversation as callers write it, with pictures as paths or bytes. */
export const conversationSchema = z.object({
  messages: z.array(
    z.object({
      role: z.enum(["system", "user", "assistant"]),
      content: z.preprocess((content) => (typeof content === "string" ? [] : content), z.array(partSchema)),
    }),
  ),
});

export function partsOf<Image>(content: Content<Image>): Part<Image>[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
}

export function imagesOf<Image>(messages: Message<Image>[]): Image[] {
  const parts = messages.flatMap(({ content }) => partsOf(content));
  return parts.filter((part) => part.type === "image").map(({ image }) => image);
}

export interface ChatTemplate {
  eosToken: string | undefined;
  /** With thinking off. `open` ends the text with the start of the assistant's next turn. */
  render(messages: Message<unknown>[], open: boolean): string;
}

const SpecialToken = z.union([z.string(), z.object({ content: z.string() }).transform(({ content }) => content)]);
const NamedTemplates = z
  .array(z.object({ name: z.string(), template: z.string() }))
  .transform((templates) => templates.find(({ name }) => name === "default")?.template);
const TemplateFile = z.object({ chat_template: z.union([z.string(), NamedTemplates]).nullish() });
const TokenizerConfig = TemplateFile.extend({ bos_token: SpecialToken.nullish(), eos_token: SpecialToken.nullish() });

/** `ownSource` is for a family whose checkpoints keep their template in Python code. */
export async function readChatTemplate(files: ModelFiles, ownSource?: string): Promise<ChatTemplate> {
  const { chat_template, bos_token, eos_token } = await readJson(files, "tokenizer_config.json", TokenizerConfig);
  const source = ownSource ?? (await readTemplateFile(files)) ?? chat_template;
  if (!source) throw new ModelError(`${files.id} has no chat template. Use an instruction-tuned checkpoint.`);

  const template = compile(source, files.id);
  const variables = { bos_token: bos_token ?? "", eos_token: eos_token ?? "", enable_thinking: false };
  return {
    eosToken: eos_token ?? undefined,
    render(messages, open) {
      try {
        return template.render({ ...variables, messages, add_generation_prompt: open });
      } catch (error) {
        throw new InputError(`The chat template of ${files.id} refuses this conversation: ${messageOf(error)}`);
      }
    },
  };
}

async function readTemplateFile(files: ModelFiles): Promise<string | null | undefined> {
  const jinja = await files.find("chat_template.jinja");
  if (jinja) return readFile(jinja, "utf8");
  return (await readOptionalJson(files, "chat_template.json", TemplateFile))?.chat_template;
}

function compile(source: string, id: string): Template {
  try {
    return new Template(source);
  } catch (error) {
    throw new ModelError(`The chat template of ${id} cannot be read: ${messageOf(error)}`);
  }
}
