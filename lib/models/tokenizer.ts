/** A checkpoint's tokenizer, with a way to keep a user's text from being read as special tokens. */
import { Tokenizer as LibraryTokenizer } from "@huggingface/tokenizers";
import { z } from "zod";
import { ModelError, messageOf } from "../errors.ts";
import { type ModelFiles, readJson } from "./files.ts";

export const TokenizerFile = z.looseObject({
  added_tokens: z.array(z.looseObject({ id: z.int(), content: z.string(), special: z.boolean().default(false) })),
  pre_tokenizer: z.looseObject({}).nullable(),
});

/** The library's own declarations do not resolve under Node's rules for modules. */
interface Pipeline {
  encode(text: string, options: { add_special_tokens: boolean }): { ids: number[] };
  decode(ids: number[], options: { skip_special_tokens: boolean }): string;
  id_to_token(id: number): string | undefined;
  token_to_id(token: string): number | undefined;
}

/** A Unicode noncharacter. Put inside a special token's spelling, it hides the token until the pipeline removes it. */
const BREAK = "\uFDD0";

export async function loadTokenizer(files: ModelFiles): Promise<Tokenizer> {
  const file = await readJson(files, "tokenizer.json", TokenizerFile);
  try {
    return new Tokenizer(file);
  } catch (error) {
    throw new ModelError(`${files.id}/tokenizer.json cannot be used: ${messageOf(error)}`);
  }
}

export class Tokenizer {
  readonly #pipeline: Pipeline;
  readonly #specials: string[];

  constructor(file: z.infer<typeof TokenizerFile>) {
    // Special tokens are matched before pre-tokenizing, so this is the first place where a break can go.
    const mend = { type: "Replace", pattern: { String: BREAK }, content: "" };
    const pretokenizers = file.pre_tokenizer ? [mend, file.pre_tokenizer] : [mend];
    this.#pipeline = new LibraryTokenizer(
      { ...file, pre_tokenizer: { type: "Sequence", pretokenizers } },
      { clean_up_tokenization_spaces: false },
    );
    this.#specials = file.added_tokens.filter(({ special }) => special).map(({ content }) => content);
  }

  /** Text that `encode` reads as ordinary characters throughout. */
  escape(text: string): string {
    return this.#specials.reduce(
      (escaped, token) => escaped.replaceAll(token, () => token.replace(/^./su, `$&${BREAK}`)),
      text,
    );
  }

  /** `postProcess` adds the tokens that the tokenizer puts around a whole input. */
  encode(markup: string, { postProcess = false } = {}): number[] {
    return this.#pipeline.encode(markup, { add_special_tokens: postProcess }).ids;
  }

  /** Leaves out special tokens, and ids with no token. */
  decode(ids: ArrayLike<number>): string {
    const known = Array.from(ids).filter((id) => this.has(id));
    return known.length > 0 ? this.#pipeline.decode(known, { skip_special_tokens: true }) : "";
  }

  has(id: number): boolean {
    return this.#pipeline.id_to_token(id) !== undefined;
  }

  idOf(token: string): number | undefined {
    return this.#pipeline.token_to_id(token);
  }
}
