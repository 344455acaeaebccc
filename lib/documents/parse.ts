/** `parse`: a document's pages as elements, and as Markdown. */
import type { z } from "zod";
import { InputError } from "../errors.ts";
import type { Reporting } from "../progress.ts";
import { parse as check } from "../validate.ts";
import { Document, type ParsedPage } from "./document.ts";
import type { Element } from "./layout/elements.ts";
import { type DocumentSettings, documentSettings, parseSettings } from "./settings.ts";

export interface ParseOptions extends z.input<typeof parseSettings>, Reporting {
  /** Called for each page in turn, as soon as it is done. */
  onPage?(page: ParsedPage): void;
}

export async function parse(file: string | Uint8Array, options: ParseOptions = {}): Promise<ParsedPage[]> {
  const { signal, onProgress, onPage, ...rest } = options;
  const { page: only, ...settings } = check(parseSettings, rest, "parse");
  return withDocument(file, settings, async (document) => {
    const pages: ParsedPage[] = [];
    for await (const { words, isExact, garbledText, ...page } of only
      ? [document.page(only)]
      : document.pages({ signal, onProgress })) {
      pages.push(page);
      onPage?.(page);
    }
    return pages;
  });
}

/** An error about the document names its file. Settings that are not a document's are passed over. */
export async function withDocument<T>(
  file: string | Uint8Array,
  settings: DocumentSettings,
  use: (document: Document) => Promise<T>,
): Promise<T> {
  if (typeof file !== "string" && !(file instanceof Uint8Array))
    throw new InputError("The document must be a path, or its bytes.");
  try {
    await using document = await Document.open(file, documentSettings.strip().parse(settings));
    return await use(document);
  } catch (error) {
    throw InputError.at(typeof file === "string" ? file : "The document", error);
  }
}

/** The document's own `<` and `&` are escaped, so that its text never becomes markup. */
export function toMarkdown({ elements }: Pick<ParsedPage, "elements">): string {
  return elements.map(markdownOf).filter(Boolean).join("\n\n");
}

function markdownOf({ type, text, rows }: Element): string {
  const escaped = (plain: string) => plain.replace(/[\\<&[|]/g, "\\$&");
  if (type === "heading") return `# ${escaped(text)}`;
  if (type === "equation") return `$$\n${text.replace(/[<$]/g, (sign) => (sign === "<" ? "\\lt " : "\\$"))}\n$$`;
  if (!rows) return escaped(text);
  const [head = [], ...rest] = rows.map((row) => row.map(escaped));
  return [head, head.map(() => "---"), ...rest].map((row) => `| ${row.join(" | ")} |`).join("\n");
}
