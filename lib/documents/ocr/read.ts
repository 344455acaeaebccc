/** Reads a page's picture whose language, and which way up it is, are not known. */

import type { Pixels } from "../../engine/spec.ts";
import { type Language, languageOf } from "../../language.ts";
import { sum } from "../../numbers.ts";
import { thread } from "../../thread.ts";
import { mapBox, type Turn } from "../geometry.ts";
import { fromPixels, pixelsOf, toPng } from "../image.ts";
import type { Paddle } from "./paddle-worker.ts";
import { type ReadWord, recognize, survey } from "./tesseract.ts";

export interface Scan {
  turn: Turn;
  /** Tesseract's code for the language. */
  model: string;
  /** On the turned picture. */
  words: ReadWord[];
}

export interface ScanOptions {
  /** A folder with PP-OCR's models, which then read English and Chinese. */
  paddleFolder?: string;
  /** The model to try first. */
  likely: string;
  /** No other is tried. */
  isCertain: boolean;
}

/** The languages in plain Latin letters read well enough as English. */
export const modelFor: Record<Language, string> = {
  en: "eng",
  id: "eng",
  tl: "eng",
  vi: "vie",
  zh: "chi_sim",
  th: "tha",
  ta: "tam",
  my: "mya",
};
/** By Tesseract's names. It often takes Chinese for Japanese, and does not know Burmese. */
const modelsForScript: Record<string, string[]> = {
  Latin: ["eng"],
  Han: ["chi_sim", "chi_tra"],
  Japanese: ["chi_sim", "chi_tra"],
  Thai: ["tha"],
  Tamil: ["tam"],
};

/** Mean confidences: a page above the first is not read again, and one below the second is not in this script. */
const [good, hopeless] = [0.75, 0.45];
/** Tesseract misreads small type, and gains nothing from huge pictures. */
const [leastSide, mostSide] = [1600, 3000];
const paddle = thread<Paddle>("documents/ocr/paddle-worker.js");

export async function scan(pixels: Pixels, { paddleFolder, likely, isCertain }: ScanOptions): Promise<Scan> {
  const side = Math.max(pixels.width, pixels.height);
  const zoom = Math.min(3, Math.max(leastSide, Math.min(side, mostSide)) / side);
  const resized = await pixelsOf(fromPixels(pixels).resize(Math.max(1, Math.round(zoom * pixels.width))));
  const turned = (turn: Turn) => fromPixels(resized).rotate(90 * turn);
  const isStrip = (turn: Turn) => (turn % 2 ? pixels.height / pixels.width : pixels.width / pixels.height) < 0.6;
  const tried = new Set<string>();
  let best: Scan = { turn: 0, model: likely, words: [] };

  const attempt = async (turn: Turn, model: string) => {
    if (tried.has(`${turn} ${model}`)) return;
    tried.add(`${turn} ${model}`);
    const picture = turned(turn);
    // Tesseract's search for columns loses a till receipt's amounts, and takes Burmese marks for lines of their own.
    const layout = model === "mya" || isStrip(turn) ? "block" : "page";
    const words =
      paddleFolder && /^(eng|chi_)/.test(model)
        ? await paddle(async (api) => api.recognize(paddleFolder, await pixelsOf(picture)))
        : await recognize(await toPng(picture.greyscale()), model, layout);
    if (tried.size === 1 || lettersRead(words) > lettersRead(best.words)) best = { turn, model, words };
  };

  await attempt(0, likely);
  if (confidenceOf(best.words) < good && best.words.length > 0) {
    const { turn, script = "" } = await survey(await toPng(turned(0).greyscale()));
    for (const model of isCertain ? [likely] : (modelsForScript[script] ?? [likely]))
      if (confidenceOf(best.words) < good) await attempt(turn, model);
    for (const model of isCertain || best.words.length < 10 ? [] : ["eng", "mya"])
      if (confidenceOf(best.words) < hopeless) await attempt(best.turn, model);
  }
  const seeming = modelFor[languageOf(best.words.map(({ text }) => text).join(" "))];
  if (!isCertain && [seeming, best.model].includes("vie")) await attempt(best.turn, seeming);

  const words = best.words.filter(({ text, confidence }) => confidence > 0.3 || /[\p{L}\p{N}]{3}/u.test(text));
  const unzoomed = (word: ReadWord) => ({ ...word, size: word.size / zoom, box: mapBox(word.box, (at) => at / zoom) });
  return { ...best, words: words.map(unzoomed) };
}

function lettersRead(words: ReadWord[]): number {
  const isRead = ({ confidence, sideways }: ReadWord) => confidence >= good && !sideways;
  // Bytes, because a Chinese character says as much as several letters.
  return sum(words.filter(isRead).map(({ text }) => Buffer.byteLength(text.replace(/[^\p{L}\p{M}\p{N}]/gu, ""))));
}

function confidenceOf(words: ReadWord[]): number {
  const sure = sum(words.map(({ text, confidence, sideways }) => (sideways ? 0 : text.length * confidence)));
  return sure / Math.max(1, sum(words.map(({ text }) => text.length)));
}
