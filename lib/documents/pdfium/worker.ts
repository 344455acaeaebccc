/** The thread that holds PDFium, and every PDF that is open. */
import { transfer } from "comlink";
import { InputError } from "../../errors.ts";
import { serve } from "../../thread.ts";
import { PdfFile, type View } from "./file.ts";
import { fetchWantedFonts } from "./library.ts";

const files = new Map<number, PdfFile>();
let opened = 0;

/** A file remembers that a font was missing, so every file is opened anew once one has been fetched. */
async function withFonts<T>(id: number, use: (file: PdfFile) => T): Promise<T> {
  const file = files.get(id);
  if (!file) throw new InputError("the document has been closed");
  const result = use(file);
  let fetched = true;
  try {
    fetched = await fetchWantedFonts();
  } finally {
    // After a failure too: the next page must ask again, rather than come out blank.
    for (const [each, old] of fetched ? files : []) {
      old.close();
      files.set(each, new PdfFile(old.bytes, old.password));
    }
  }
  return fetched ? withFonts(id, use) : result;
}

const pdfium = {
  open(bytes: Uint8Array, password?: string) {
    const file = new PdfFile(bytes, password);
    files.set(++opened, file);
    return { id: opened, pageCount: file.pageCount, locked: file.locked };
  },
  async render(id: number, number: number, view: View) {
    const picture = await withFonts(id, (file) => file.render(number, view));
    return transfer(picture, [picture.data.buffer as ArrayBuffer]);
  },
  layer: (id: number, number: number) => withFonts(id, (file) => file.layer(number)),
  close(id: number) {
    files.get(id)?.close();
    files.delete(id);
  },
};

export type Pdfium = typeof pdfium;
serve(pdfium);
