/** DocMIDE's examples as conversations, and the arithmetic that is done for the model. */
import type { ImageSource } from "../documents/image.ts";
import type { Message } from "../models/chat.ts";
import type { Assistant } from "../models/sample.ts";
import { compute } from "./operators.ts";
import { type Field, parseOperation, parsePicked, renderPrompt } from "./trace.ts";

/** The pages come first, so that their fields share them. */
export function questionOf({ images, field }: { images: ImageSource[]; field: Field }): Message<ImageSource> {
  const pages = images.map((image) => ({ type: "image" as const, image }));
  return { role: "user", content: [...pages, { type: "text", text: renderPrompt(field) }] };
}

/**
 * Checked decoding: once the model has written `a + b =`, the exact result follows instead of a sampled one. So do the
 * values that a pick such as `largest 3 =` takes from the column above it.
 */
export const calculator: Assistant = {
  after: " =",
  append(reply) {
    // Within the evidence, a line is what the page says, even if it is wrong.
    if (reply.lastIndexOf("<raw>") > reply.lastIndexOf("</raw>")) return "";
    const picked = parsePicked(reply);
    // The block stays open, for evidence from elsewhere on the page.
    if (picked) return [" <raw>", ...picked, ""].join("\n");
    const operation = parseOperation(reply.slice(reply.lastIndexOf("\n") + 1, -1).trim());
    const result = operation && compute(operation);
    return result === undefined ? "" : ` ${result}\n`;
  },
};
