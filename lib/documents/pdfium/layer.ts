/** What a PDF's page says of itself without being drawn: its words, its form fields' values, and where it has pictures. */

import type { Size } from "../../engine/spec.ts";
import { sum } from "../../numbers.ts";
import { type Box, heightOf, sharedHeight, sharedWidth, type Turn, union, type Word, widthOf } from "../geometry.ts";
import { api, floats, memory, scratch, textOf } from "./library.ts";

/** As the page stands once it is turned so that most of its text is upright. */
export interface Layer extends Size {
  turn: Turn;
  /** A character that has no Unicode value is U+FFFD. */
  words: Word[];
  /** Images, embedded drawings, curves and stamps, but not rules or plain boxes. */
  marks: Box[];
  /** Level and upright lines, and the sides of outlined boxes. */
  rules: Box[];
  /** The number that the page goes by, where the file gives one. */
  label?: string;
}

/** In the file's own coordinates, where y grows upwards. */
interface StoredWord extends Word {
  origin: [x: number, y: number];
  /** Counter-clockwise. */
  quarters: number;
}

/** From fpdf_edit.h, fpdf_formfill.h and fpdf_annot.h. */
const [pathObject, imageObject, formObject] = [2, 3, 5];
const [comboBox, listBox, textField] = [4, 5, 6];
const hiddenAnnotation = 2;
/** Free text, stamps and ink: they are drawn, but their words are in no text layer. */
const writtenAnnotations = [3, 13, 15];
/** What PDFium gives for a hyphen at the end of a line. */
const lineEndHyphen = 2;
const thickestRule = 2.5;

export function readLayer(page: number, form: number): Layer {
  const stored = readWords(page);
  const rotation = api.FPDFPage_GetRotation(page);
  const turnOf = ({ quarters }: StoredWord) => (quarters - rotation + 8) % 4;
  const letters = [0, 1, 2, 3].map((turn) => sum(stored.map((word) => (turnOf(word) === turn ? word.text.length : 0))));
  // A label along a chart's axis, or a stamp in a scan's margin, does not turn a page.
  const most = Math.max(...letters);
  const turn = (most > Math.max(100, 2 * (letters[0] ?? 0)) ? letters.indexOf(most) : 0) as Turn;

  const sides = [api.FPDF_GetPageWidthF(page), api.FPDF_GetPageHeightF(page)];
  const [width = 1, height = 1] = turn % 2 ? sides.reverse() : sides;
  const place = placerOf(page, { width, height }, turn);
  const words = stored.map((word): Word => {
    const { text, bold, origin } = word;
    const box = place(word.box);
    if (turnOf(word) !== turn) return { text, box, size: word.size, sideways: true };
    // Type 3 fonts may state any size. And fonts' own heights vary too much to tell lines by.
    const letter = widthOf(box) / text.length;
    const size = letter > 0 && (word.size < letter / 2 || word.size > 12 * letter) ? 2 * letter : word.size;
    const baseline = place([...origin, ...origin])[1];
    return { text, box: [box[0], baseline - 0.8 * size, box[2], baseline + 0.2 * size], size, bold };
  });
  const isShown = ({ box }: Word) => box[2] > 0 && box[0] < width && box[3] > 0 && box[1] < height;
  const values = readFields(page, form).map((field) => ({ ...field, box: place(field.box) }));
  const { marks, rules } = readDrawings(page);
  const all = [...words, ...values].filter(isShown);
  return { width, height, turn, words: all, marks: marks.map(place), rules: rules.map(place) };
}

function readWords(page: number): StoredWord[] {
  const text = api.FPDFText_LoadPage(page);
  const words: StoredWord[] = [];
  // `last` is the box of the word's last letter, while the word may go on.
  let [last, afterBreak]: [Box | undefined, boolean] = [undefined, false];
  for (let index = 0, count = api.FPDFText_CountChars(text); index < count; index++) {
    const code = api.FPDFText_GetUnicode(text, index);
    const isUnmapped = code === 0 || code > 0x10ffff || api.FPDFText_HasUnicodeMapError(text, index) === 1;
    const letter = code === lineEndHyphen ? "-" : isUnmapped && code !== 32 ? "\ufffd" : String.fromCodePoint(code);
    // PDFium measures from a late accent, and so may guess a space where there is none.
    const isGuess =
      letter === " " && /[\u0300-\u036f].$/.test(words.at(-1)?.text ?? "") && api.FPDFText_IsGenerated(text, index);
    if (letter === "\r" || letter === "\n" || isGuess) afterBreak = true;
    else if (letter.trim() === "" || !api.FPDFText_GetLooseCharBox(text, index, scratch)) last = undefined;
    else {
      const [left = 0, top = 0, right = 0, bottom = 0] = floats(4);
      const [box, word] = [[left, bottom, right, top] as Box, words.at(-1)];
      if (word && last && isLateAccent(text, index, letter, word, last)) {
        word.text = word.text.slice(0, -1) + letter + word.text.slice(-1);
        continue;
      }
      if (word && last && continues(word, last, letter, box, afterBreak))
        [word.text, word.box] = [word.text + letter, union(word.box, box)];
      else words.push({ text: letter, box, ...styleOf(text, index) });
      [last, afterBreak] = [code === lineEndHyphen ? undefined : box, false];
    }
  }
  api.FPDFText_ClosePage(text);
  return words;
}

/** PDFium sorts letters by their origins, and an accent's may lie past that of the letter after its own. */
function isLateAccent(text: number, index: number, letter: string, word: StoredWord, last: Box): boolean {
  if (letter < "\u0300" || letter > "\u036f" || word.quarters !== 0 || !/.\p{sc=Latin}$/u.test(word.text)) return false;
  api.FPDFText_GetCharBox(text, index, scratch, scratch + 8, scratch + 16, scratch + 24);
  const [left = 0, right = 0] = memory.HEAPF64.subarray(scratch >> 3, (scratch >> 3) + 2);
  return (left + right) / 2 < last[0];
}

function continues({ size, quarters }: StoredWord, last: Box, letter: string, box: Box, afterBreak: boolean): boolean {
  // PDFium guesses where lines break, and on a page that it takes for vertical, does so between letters that touch.
  if (afterBreak) return Math.abs(box[0] - last[2]) < 0.1 * size && Math.abs(box[1] - last[1]) < 0.1 * size;
  // A footnote's mark must not become the last digit of the number before it.
  const isRaised = quarters === 0 && box[1] - last[1] > 0.25 * size && heightOf(box) < 0.95 * heightOf(last);
  return !(isRaised && /\d/.test(letter)) && Math.min(sharedWidth(last, box), sharedHeight(last, box)) > -0.5 * size;
}

function styleOf(text: number, index: number): Omit<StoredWord, "text" | "box"> {
  api.FPDFText_GetMatrix(text, index, scratch);
  const [a = 1, b = 0, c = 0, d = 1] = floats(4);
  const stated = api.FPDFText_GetFontSize(text, index);
  api.FPDFText_GetCharOrigin(text, index, scratch, scratch + 8);
  const [x = 0, y = 0] = memory.HEAPF64.subarray(scratch >> 3, (scratch >> 3) + 2);
  const bytes = api.FPDFText_GetFontInfo(text, index, scratch, 256, 0);
  return {
    size: Math.abs(stated) * Math.hypot(c, d),
    // A font's stated weight is too often missing or wrong.
    bold: bytes > 0 && bytes <= 256 && /bold|black|heavy|demi|medi(?!um)|bx/i.test(memory.UTF8ToString(scratch)),
    origin: [x, y],
    quarters: Math.round(Math.atan2(stated * b, stated * a) / (Math.PI / 2)),
  };
}

function readFields(page: number, form: number): Word[] {
  return Array.from({ length: api.FPDFPage_GetAnnotCount(page) }, (_, index): Word[] => {
    const annotation = api.FPDFPage_GetAnnot(page, index);
    const holdsText = [comboBox, listBox, textField].includes(api.FPDFAnnot_GetFormFieldType(form, annotation));
    const text =
      holdsText && !(api.FPDFAnnot_GetFlags(annotation) & hiddenAnnotation)
        ? textOf((buffer, bytes) => api.FPDFAnnot_GetFormFieldValue(form, annotation, buffer, bytes))
        : "";
    api.FPDFAnnot_GetRect(annotation, scratch);
    api.FPDFPage_CloseAnnot(annotation);
    return text.trim() ? [{ text: text.replace(/\s+/g, " ").trim(), box: floats(4) as Box, size: 10 }] : [];
  }).flat();
}

function readDrawings(page: number): Pick<Layer, "marks" | "rules"> {
  const [marks, rules]: [Box[], Box[]] = [[], []];
  for (let index = 0, count = api.FPDFPage_CountObjects(page); index < count; index++) {
    const object = api.FPDFPage_GetObject(page, index);
    const type = api.FPDFPageObj_GetType(object);
    if (![pathObject, imageObject, formObject].includes(type)) continue;
    if (!api.FPDFPageObj_GetBounds(object, scratch, scratch + 4, scratch + 8, scratch + 12)) continue;
    const box = floats(4) as Box;
    const [a, b, c, d] = box;
    const isBox = type === pathObject && [4, 5].includes(api.FPDFPath_CountSegments(object));
    if (Math.min(c - a, d - b) < thickestRule) rules.push(box);
    else if (!isBox) marks.push(box);
    else if (api.FPDFPath_GetDrawMode(object, scratch, scratch + 4) && memory.HEAP32[(scratch >> 2) + 1])
      rules.push([a, b, a, d], [c, b, c, d], [a, b, c, b], [a, d, c, d]);
  }
  for (let index = 0, count = api.FPDFPage_GetAnnotCount(page); index < count; index++) {
    const annotation = api.FPDFPage_GetAnnot(page, index);
    const isWritten = writtenAnnotations.includes(api.FPDFAnnot_GetSubtype(annotation));
    if (isWritten && api.FPDFAnnot_GetRect(annotation, scratch)) marks.push(floats(4) as Box);
    api.FPDFPage_CloseAnnot(annotation);
  }
  return { marks, rules };
}

/** From the file's coordinates to the turned page's. PDFium gives whole pixels only, so it is asked about a huge page. */
function placerOf(page: number, { width, height }: Size, turn: Turn): (box: Box) => Box {
  const [zoom, step] = [1000, 100];
  const at = (x: number, y: number) => {
    api.FPDF_PageToDevice(
      page,
      0,
      0,
      Math.round(width * zoom),
      Math.round(height * zoom),
      turn,
      x,
      y,
      scratch,
      scratch + 4,
    );
    return Array.from(memory.HEAP32.subarray(scratch >> 2, (scratch >> 2) + 2), (value) => value / zoom);
  };
  const [origin, across, up] = [at(0, 0), at(step, 0), at(0, step)];
  const along = (axis: number) => {
    const [start = 0, right = 0, top = 0] = [origin[axis], across[axis], up[axis]];
    return (x: number, y: number) => start + (x * (right - start) + y * (top - start)) / step;
  };
  const [xOf, yOf] = [along(0), along(1)];
  return ([a, b, c, d]) => {
    const [x0, y0, x1, y1] = [xOf(a, b), yOf(a, b), xOf(c, d), yOf(c, d)];
    return [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
  };
}
