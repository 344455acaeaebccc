/** PDFium as WebAssembly, with its memory, and with fonts for Chinese, Japanese and Korean text that embeds none. */
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { init } from "@embedpdf/pdfium";
import { fetchPackage } from "../packages.ts";

const wasmBinary = await readFile(fileURLToPath(import.meta.resolve("@embedpdf/pdfium/pdfium.wasm")));
export const api = await init({ wasmBinary });
api.PDFiumExt_Init();

/** Its views are replaced whenever the memory grows, so none is kept. */
export const memory = api.pdfium as typeof api.pdfium & {
  HEAPU8: Uint8Array;
  HEAP32: Int32Array;
  HEAPF32: Float32Array;
  HEAPF64: Float64Array;
};
export const malloc = (bytes: number): number => api.pdfium.wasmExports.malloc(bytes);
export const free = (address: number): void => api.pdfium.wasmExports.free(address);

/** Where a call writes its results. */
export const scratch = malloc(4096);

export function floats(count: number): number[] {
  return Array.from(memory.HEAPF32.subarray(scratch >> 2, (scratch >> 2) + count));
}

/** For calls that give the length of their UTF-16 text in bytes, and write it if it fits. */
export function textOf(write: (buffer: number, bytes: number) => number): string {
  const bytes = write(0, 0);
  if (bytes <= 2) return "";
  const buffer = malloc(bytes);
  write(buffer, bytes);
  const text = Buffer.from(memory.HEAPU8.subarray(buffer, buffer + bytes - 2)).toString("utf16le");
  free(buffer);
  return text;
}

/** By the character sets of fpdf_sysfontinfo.h. The Simplified Chinese font has the traditional forms and kana too. */
const fonts = new Map([
  [128, "SC"],
  [129, "KR"],
  [134, "SC"],
  [136, "SC"],
]);
const loaded = new Map<string, Buffer>();
const wanted = new Set<string>();
const fontOf = (charset: number) => loaded.get(fonts.get(charset) ?? "");

/** PDFium cannot wait for a download, so it only notes what it lacked. True if there is now a font that it asked for. */
export async function fetchWantedFonts(): Promise<boolean> {
  const names = [...wanted].filter((name) => !loaded.has(name));
  wanted.clear();
  for (const name of names) {
    const folder = await fetchPackage(`@expo-google-fonts/noto-sans-${name.toLowerCase()}`, "0.4.3");
    loaded.set(name, await readFile(join(folder, "400Regular", `NotoSans${name}_400Regular.ttf`)));
  }
  return names.length > 0;
}

/** FPDF_SYSFONTINFO's functions, in its order. A font's handle is its character set. */
const callbacks: [signature: string, (...values: number[]) => unknown][] = [
  ["vi", () => {}],
  ["vii", () => {}],
  [
    "iiiiiiii",
    (_self, _weight, _italic, charset) => {
      const name = fonts.get(charset);
      if (name && !loaded.has(name)) wanted.add(name);
      return fontOf(charset) ? charset : 0;
    },
  ],
  ["iii", () => 0],
  [
    "iiiiii",
    (_self, charset, table, buffer, bytes) => {
      const font = table === 0 ? fontOf(charset) : undefined;
      if (font && buffer && bytes >= font.length) memory.HEAPU8.set(font, buffer);
      return font?.length ?? 0;
    },
  ],
  ["iiiii", () => 0],
  ["iii", (_self, charset) => charset],
  ["vii", () => {}],
];
const fontInfo = malloc(4 * (1 + callbacks.length));
const pointers = callbacks.map(([signature, callback]) => memory.addFunction(callback, signature));
memory.HEAP32.set([1, ...pointers], fontInfo >> 2);
api.FPDF_SetSystemFontInfo(fontInfo);
