/** PDFs to test with. */
import { PDFDocument } from "@napi-rs/canvas";

/** Each page is A4, and is a list of red boxes: [left, top, width, height] in points. */
export function pdfOf(...pages) {
  const document = new PDFDocument();
  for (const boxes of pages) {
    const pen = document.beginPage(595, 842);
    pen.fillStyle = "red";
    for (const box of boxes) pen.fillRect(...box);
    document.endPage();
  }
  return document.close();
}
