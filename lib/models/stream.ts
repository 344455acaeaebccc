/** Turns tokens into pieces of text as they come. A character that spans several tokens waits for its last. */
import type { NewTokens } from "../engine/native.ts";

export interface Piece {
  text: string;
  /** The tokens that it stands for. */
  tokens: number[];
  /** Its reply's place in `generateAll`'s result. */
  conversation: number;
  sample: number;
}

interface Reply {
  tokens: number[];
  /** The tokens before `told` have been given out. Those from `context` are decoded again, for the space that may follow them. */
  context: number;
  told: number;
}

export class TextStream {
  readonly #replies = new Map<string, Reply>();

  constructor(
    private readonly decode: (tokens: number[]) => string,
    private readonly onText: (piece: Piece) => void,
  ) {}

  /** Tokens that it has had already, as after a retry, are passed over. */
  add({ request, sample, from, tokens }: NewTokens, isLast = false): void {
    const reply = this.#replies.getOrInsert(`${request}/${sample}`, { tokens: [], context: 0, told: 0 });
    for (const token of tokens.slice(reply.tokens.length - from)) reply.tokens.push(token);

    const before = this.decode(reply.tokens.slice(reply.context, reply.told));
    const text = this.decode(reply.tokens.slice(reply.context)).slice(before.length);
    const fresh = reply.tokens.slice(reply.told);
    if (fresh.length === 0 || (!isLast && (text === "" || text.endsWith("\ufffd")))) return;
    [reply.context, reply.told] = [reply.told, reply.tokens.length];
    this.onText({ text, tokens: fresh, conversation: request, sample });
  }
}
