/** A synthetic report as a PDF: a list of contents, and then a page for each entity. */
import { PDFDocument } from "@napi-rs/canvas";
import { sans } from "../derive/synth/fonts.ts";
import type { Random } from "../derive/synth/random.ts";
import { capitalised, filled, type Property, type Wording } from "./languages.ts";
import type { Entity } from "./report.ts";

const [width, height, margin, size] = [595, 842, 64, 11];
export const firstEntityPage = 2;

export function drawReport(entities: Entity[], wording: Wording, random: Random): Buffer {
  const document = new PDFDocument();
  const drawPage = (title: string, blocks: (string | string[][])[]) => {
    const pen = document.beginPage(width, height);
    pen.font = `20px ${sans.bold}`;
    pen.fillText(title, margin, 110);
    pen.font = `${size}px ${sans.regular}`;
    let y = 150;
    for (const block of blocks) {
      for (const row of typeof block === "string" ? [[block]] : block) {
        for (const [column, cell] of row.entries()) pen.fillText(cell, margin + 220 * column, y);
        y += 1.6 * size;
      }
      y += 2 * size;
    }
    document.endPage();
  };

  drawPage(wording.contents, [entities.map(({ label }, place) => [label, String(firstEntityPage + place)])]);
  for (const entity of entities) drawPage(entity.label, blocksOf(entity, wording, random));
  return document.close();
}

/** Some of its facts are sentences, and the others rows of a table. */
function blocksOf({ label, numbers, link }: Entity, wording: Wording, random: Random): (string | string[][])[] {
  const values = random.sample(Object.entries(numbers), 4).map(([key, value]) => [key, String(value)]);
  const tabled = values.splice(0, random.pick([0, 2, 3, 4]));
  const nameOf = (key = "") => wording.properties[key as Property];
  const sentences = [...values, ...(link ? [[link.kind, link.label]] : [])].map(([key, v]) =>
    capitalised(filled(random.pick(wording.facts), { p: nameOf(key), x: label, v })),
  );
  // Years of figures before them push a table's facts out of a search's snippet, so that its page has to be inspected.
  const years = Array.from({ length: random.pick([0, 0, 16]) }, (_, past) =>
    [2025 - past, random.integer(100, 999)].map(String),
  );
  const table = [
    [wording.item, label],
    ...years,
    ...tabled.map(([key, value = ""]) => [capitalised(nameOf(key)), value]),
  ];
  const blocks = [
    ...sentences,
    ...random.sample(wording.filler, random.integer(1, 3)),
    ...(tabled.length > 0 ? [table] : []),
  ];
  return random.sample(blocks, blocks.length);
}
