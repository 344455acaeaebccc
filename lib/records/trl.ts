/** Turns a record in one of TRL's conversational formats into a training example. */
import { existsSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import type { ImageSource } from "../documents/image.ts";
import { InputError } from "../errors.ts";
import type { Message, Part } from "../models/chat.ts";
import type { TrainingExample } from "../train/task.ts";
import { parse } from "../validate.ts";

const bytes = z.union([z.instanceof(Uint8Array), z.base64().transform((text) => Buffer.from(text, "base64"))]);
/** A path, or what the `datasets` library stores for a picture. */
const Picture = z.union(
  [
    z.string().min(1),
    z.instanceof(Uint8Array),
    z.object({ bytes }).transform((each) => each.bytes),
    z.object({ path: z.string().min(1) }).transform(({ path }) => path),
  ],
  "expected a path, bytes, or {bytes, path}",
);
const Piece = z.discriminatedUnion("type", [
  z.object({ type: z.literal("text"), text: z.string() }),
  z.object({
    type: z.literal("image"),
    image: Picture.nullish(),
    path: z.string().nullish(),
    url: z.null("is never fetched: give a path or bytes").optional(),
  }),
]);
const unused = (what: string) =>
  z
    .unknown()
    .refine((value) => !value || ["{}", "[]", '"[]"'].includes(JSON.stringify(value)), `${what} are not supported`)
    .optional();
const Said = z.object({
  role: z.enum(["system", "user", "assistant"]),
  content: z.union([z.string(), z.array(Piece)]),
  given: z.string().nullish(),
  tool_calls: unused("tools"),
});
const Conversation = z
  .array(Said, "expected a list of {role, content}: plain text has no chat template")
  .min(1)
  .nullish();
/** What `curate` adds to its records. */
export const Curated = z.object({
  version: z.literal(1, "was written by a newer dochop"),
  question: z.string(),
  max_pixels: z.int().positive().nullish(),
});
const TrlRecord = z.object({
  curated: Curated.nullish(),
  messages: Conversation,
  prompt: Conversation,
  completion: Conversation,
  chosen: Conversation,
  rejected: Conversation,
  image: Picture.nullish(),
  images: z.array(Picture).nullish(),
  tools: unused("tools"),
  chat_template_kwargs: z
    .strictObject({ enable_thinking: z.literal(false, "thinking is always off").nullish() })
    .nullish(),
});
type Said = z.infer<typeof Said>;

export const conversationKeys = ["messages", "prompt", "chosen"];

/** `folder` is the data file's. */
export function exampleOf(value: unknown, source: string, folder: string): TrainingExample {
  const record = parse(TrlRecord, value, source);
  try {
    const { context, chosen, rejected } = split(record);
    const pictures = record.images ?? (record.image ? [record.image] : []);
    const place = (image: ImageSource) => (typeof image === "string" ? locate(image, folder) : image);
    return {
      messages: withPictures(context, pictures, place),
      chosen: chosen && withPictures(chosen, [], place),
      rejected: rejected && withPictures(rejected, [], place),
      source,
      ...(record.curated && { group: record.curated.question }),
    };
  } catch (error) {
    throw InputError.at(source, error);
  }
}

function split({ messages, prompt, completion, chosen, rejected }: z.infer<typeof TrlRecord>): {
  context: Said[];
  chosen?: Said[];
  rejected?: Said[];
} {
  if (prompt) return { context: prompt, chosen: completion ?? chosen ?? undefined, rejected: rejected ?? undefined };
  if (chosen && rejected) {
    // The prompt is implicit: it is what the two have in common.
    const fork = chosen.findIndex((message, place) => !isDeepStrictEqual(message, rejected[place]));
    if (fork < 1) throw new InputError("without a prompt, chosen and rejected must start alike and then differ");
    return { context: chosen.slice(0, fork), chosen: chosen.slice(fork), rejected: rejected.slice(fork) };
  }
  if (messages) return { context: messages };
  throw new InputError("expected messages, a prompt, or chosen and rejected");
}

/** As in TRL, pictures fill the placeholders in turn, or else go before the first user message that is plain text. */
function withPictures(
  conversation: Said[],
  pictures: ImageSource[],
  place: (image: ImageSource) => ImageSource,
): Message<ImageSource>[] {
  const waiting = [...pictures];
  const hasPlaceholders = conversation.some(
    ({ content }) =>
      Array.isArray(content) && content.some((piece) => piece.type === "image" && !piece.image && !piece.path),
  );
  const mismatch = () => new InputError(`the ${pictures.length} image(s) do not match the conversation's placeholders`);
  const partOf = (piece: z.infer<typeof Piece>): Part<ImageSource> => {
    if (piece.type === "text") return piece;
    const image = piece.image ?? piece.path ?? waiting.shift();
    if (!image) throw mismatch();
    return { type: "image", image: place(image) };
  };
  const messages = conversation.map(({ role, content, given }) => {
    const said = { role, ...(given && { given }) };
    if (Array.isArray(content)) return { ...said, content: content.map(partOf) };
    const leading = role === "user" && !hasPlaceholders ? waiting.splice(0) : [];
    return {
      ...said,
      content: [
        ...leading.map((image) => ({ type: "image" as const, image: place(image) })),
        partOf({ type: "text", text: content }),
      ],
    };
  });
  if (waiting.length > 0) throw mismatch();
  return messages;
}

/** TRL reads a path from the working directory, and dochop's own data sets from beside the file. Either will do. */
function locate(path: string, folder: string): string {
  if (/^https?:\/\//i.test(path)) throw new InputError(`${path} is never fetched: give a path or bytes`);
  const [found, rival] = new Set(
    [resolve(folder, path), resolve(path)].filter(existsSync).map((each) => realpathSync(each)),
  );
  if (rival) throw new InputError(`${path} could be ${found} or ${rival}`);
  if (!found) throw new InputError(`there is no image at ${resolve(folder, path)}`);
  return found;
}
