/** Renders a PDF's pages with PDFium, with their annotations and the values of their form fields. */
import { readFile } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { init, type WrappedPdfiumModule } from "@embedpdf/pdfium";
import sharp, { type Sharp } from "sharp";
import { InputError } from "../errors.ts";

const [dotsPerInch, longestSide] = [200, 4000];
/** From fpdfview.h and fpdf_formfill.h. */
const [withAnnotations, asRgba, passwordError, fullXfaForm] = [0x01, 0x10, 4, 2];

let loading: Promise<WrappedPdfiumModule> | undefined;

async function loadPdfium(): Promise<WrappedPdfiumModule> {
  const wasmBinary = await readFile(fileURLToPath(import.meta.resolve("@embedpdf/pdfium/pdfium.wasm")));
  const pdfium = await init({ wasmBinary });
  pdfium.PDFiumExt_Init();
  return pdfium;
}

export function isPdf(bytes: Buffer): boolean {
  return bytes.subarray(0, 1024).includes("%PDF-");
}

export class Pdf {
  readonly pageCount: number;
  readonly #handles: { data: number; document: number; formInfo: number; form: number };

  static async open(bytes: Uint8Array, password?: string): Promise<Pdf> {
    loading ??= loadPdfium();
    return new Pdf(await loading, bytes, password);
  }

  private constructor(
    private readonly api: WrappedPdfiumModule,
    bytes: Uint8Array,
    password?: string,
  ) {
    const data = api.pdfium.wasmExports.malloc(bytes.length);
    if (!data) throw new InputError("the PDF is too large to open");
    this.#heap.set(bytes, data);
    // A password that is meant for other files must not lock this one.
    const open = (key = "") => api.FPDF_LoadMemDocument(data, bytes.length, key);
    const document = open() || (password ? open(password) : 0);
    if (!document) {
      const locked = api.FPDF_GetLastError() === passwordError;
      api.pdfium.wasmExports.free(data);
      throw new InputError(locked ? `the PDF needs ${password ? "another" : "a"} password` : "the PDF is damaged");
    }
    const formInfo = api.PDFiumExt_OpenFormFillInfo();
    this.#handles = { data, document, formInfo, form: api.PDFiumExt_InitFormFillEnvironment(document, formInfo) };
    this.pageCount = api.FPDF_GetPageCount(document);
    if (api.FPDF_GetFormType(document) !== fullXfaForm) return;
    this[Symbol.dispose]();
    throw new InputError("the PDF is a dynamic XFA form, whose pages hold no content: print it to a PDF first");
  }

  /** Pages count from 1. */
  render(number: number): Sharp {
    const { api } = this;
    const { document, form } = this.#handles;
    const page = api.FPDF_LoadPage(document, number - 1);
    if (!page) throw new InputError(`page ${number} is damaged`);
    api.FORM_OnAfterLoadPage(page, form);
    const points = [api.FPDF_GetPageWidthF(page), api.FPDF_GetPageHeightF(page)];
    const scale = Math.min(dotsPerInch / 72, longestSide / Math.max(...points));
    const [width = 1, height = 1] = points.map((side) => Math.max(1, Math.round(side * scale)));

    const bitmap = api.FPDFBitmap_Create(width, height, 0);
    try {
      if (!bitmap) throw new InputError(`page ${number} is too large to draw`);
      api.FPDFBitmap_FillRect(bitmap, 0, 0, width, height, 0xffffffff);
      api.FPDF_RenderPageBitmap(bitmap, page, 0, 0, width, height, 0, withAnnotations | asRgba);
      api.FPDF_FFLDraw(form, bitmap, page, 0, 0, width, height, 0, withAnnotations | asRgba);
      const start = api.FPDFBitmap_GetBuffer(bitmap) >>> 0;
      return sharp(this.#heap.slice(start, start + 4 * width * height), {
        raw: { width, height, channels: 4 },
      }).removeAlpha();
    } finally {
      api.FPDFBitmap_Destroy(bitmap);
      api.FORM_OnBeforeClosePage(page, form);
      api.FPDF_ClosePage(page);
    }
  }

  [Symbol.dispose](): void {
    const { data, document, formInfo, form } = this.#handles;
    this.api.PDFiumExt_ExitFormFillEnvironment(form);
    this.api.PDFiumExt_CloseFormFillInfo(formInfo);
    this.api.FPDF_CloseDocument(document);
    this.api.pdfium.wasmExports.free(data);
  }

  /** Asked for each time, because it is replaced whenever WebAssembly's memory grows. */
  get #heap(): Uint8Array {
    return (this.api.pdfium as unknown as { HEAPU8: Uint8Array }).HEAPU8;
  }
}
