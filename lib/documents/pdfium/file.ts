/** An open PDF. It draws pages with their annotations and the values of their form fields. */
import type { Size } from "../../engine/spec.ts";
import { InputError } from "../../errors.ts";
import { type Box, heightOf, type Turn, widthOf } from "../geometry.ts";
import { type Layer, readLayer } from "./layer.ts";
import { api, free, malloc, memory, textOf } from "./library.ts";

export interface View {
  turn?: Turn;
  /** Of the turned page, which is shown whole by default. */
  region?: Box;
  /** In pixels. By default it is drawn at 200 dots an inch. */
  longestSide?: number;
}

const [dotsPerInch, mostPixelsASide] = [200, 4000];
/** From fpdfview.h and fpdf_formfill.h. */
const [withAnnotations, asRgba, passwordError, fullXfaForm] = [0x01, 0x10, 4, 2];

export class PdfFile {
  readonly pageCount: number;
  /** It does not open without its password. */
  readonly locked: boolean;
  readonly #handles: { data: number; document: number; formInfo: number; form: number };

  constructor(
    readonly bytes: Uint8Array,
    readonly password?: string,
  ) {
    const data = malloc(bytes.length);
    if (!data) throw new InputError("the PDF is too large to open");
    memory.HEAPU8.set(bytes, data);
    // A password that is meant for other files must not lock this one.
    const open = (key = "") => api.FPDF_LoadMemDocument(data, bytes.length, key);
    const unlocked = open();
    const document = unlocked || (password ? open(password) : 0);
    if (!document) {
      const locked = api.FPDF_GetLastError() === passwordError;
      free(data);
      throw new InputError(locked ? `the PDF needs ${password ? "another" : "a"} password` : "the PDF is damaged");
    }
    const formInfo = api.PDFiumExt_OpenFormFillInfo();
    this.#handles = { data, document, formInfo, form: api.PDFiumExt_InitFormFillEnvironment(document, formInfo) };
    this.pageCount = api.FPDF_GetPageCount(document);
    this.locked = !unlocked;
    if (api.FPDF_GetFormType(document) !== fullXfaForm) return;
    this.close();
    throw new InputError("the PDF is a dynamic XFA form, whose pages hold no content: print it to a PDF first");
  }

  /** Four bytes a pixel. Pages count from 1. */
  render(number: number, { turn = 0, region, longestSide }: View): Size & { data: Uint8Array } {
    return this.#withPage(number, (page) => {
      const sides = [api.FPDF_GetPageWidthF(page), api.FPDF_GetPageHeightF(page)];
      const [across = 1, down = 1] = turn % 2 ? sides.reverse() : sides;
      const shown: Box = region ?? [0, 0, across, down];
      const longest = Math.max(widthOf(shown), heightOf(shown));
      const scale = longestSide ? longestSide / longest : Math.min(dotsPerInch / 72, mostPixelsASide / longest);
      const pixels = (points: number) => Math.round(points * scale);
      const [width, height] = [Math.max(1, pixels(widthOf(shown))), Math.max(1, pixels(heightOf(shown)))];
      const place = [-pixels(shown[0]), -pixels(shown[1]), pixels(across), pixels(down), turn] as const;

      const bitmap = api.FPDFBitmap_Create(width, height, 0);
      if (!bitmap) throw new InputError(`page ${number} is too large to draw`);
      try {
        api.FPDFBitmap_FillRect(bitmap, 0, 0, width, height, 0xffffffff);
        api.FPDF_RenderPageBitmap(bitmap, page, ...place, withAnnotations | asRgba);
        api.FPDF_FFLDraw(this.#handles.form, bitmap, page, ...place, withAnnotations | asRgba);
        const start = api.FPDFBitmap_GetBuffer(bitmap) >>> 0;
        return { width, height, data: memory.HEAPU8.slice(start, start + 4 * width * height) };
      } finally {
        api.FPDFBitmap_Destroy(bitmap);
      }
    });
  }

  layer(number: number): Layer {
    const { document, form } = this.#handles;
    const label = textOf((buffer, bytes) => api.FPDF_GetPageLabel(document, number - 1, buffer, bytes));
    return { ...this.#withPage(number, (page) => readLayer(page, form)), label: label || undefined };
  }

  close(): void {
    const { data, document, formInfo, form } = this.#handles;
    api.PDFiumExt_ExitFormFillEnvironment(form);
    api.PDFiumExt_CloseFormFillInfo(formInfo);
    api.FPDF_CloseDocument(document);
    free(data);
  }

  #withPage<T>(number: number, use: (page: number) => T): T {
    const { document, form } = this.#handles;
    const page = api.FPDF_LoadPage(document, number - 1);
    if (!page) throw new InputError(`page ${number} is damaged`);
    api.FORM_OnAfterLoadPage(page, form);
    try {
      return use(page);
    } finally {
      api.FORM_OnBeforeClosePage(page, form);
      api.FPDF_ClosePage(page);
    }
  }
}
