/** `dochop generate`: the bare model's reply to one prompt. */
import { z } from "zod";
import { modelSettings, samplingSettings } from "../models/settings.ts";
import type { Reporting } from "../progress.ts";
import { parse } from "../validate.ts";
import { commandFor } from "./flags.ts";
import { runCommand } from "./terminal.ts";

const settings = z.strictObject({
  prompt: z.string().describe("the user's message"),
  ...samplingSettings.shape,
  ...modelSettings.shape,
});

export const generateCommand = commandFor("generate", "reply to one prompt", settings)
  .option("--image <file>", "a picture to go before the text; may be repeated", (file, files: string[] = []) => [
    ...files,
    file,
  ])
  .action(async ({ json, image = [], ...flags }: { json?: boolean; image?: string[] }) => {
    const { prompt, maxTokens, temperature, topK, topP, ...options } = parse(settings, flags, "generate");
    const { loadModel } = await import("../models/model.ts");
    const content = [
      ...image.map((file) => ({ type: "image" as const, image: file })),
      { type: "text" as const, text: prompt },
    ];
    const generate = async (reporting: Reporting) => {
      await using model = await loadModel({ ...options, ...reporting });
      const { text, tokens, logprobs, finish } = await model.generate(content, {
        maxTokens,
        temperature,
        topK,
        topP,
        signal: reporting.signal,
      });
      return { text, tokens, logprobs, finish };
    };
    await runCommand(json, generate, ({ text }) => text.trim());
  });
