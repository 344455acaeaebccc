/** The bundled fonts. Family names of our own keep an installed font from standing in. */
import { createRequire } from "node:module";
import { GlobalFonts } from "@napi-rs/canvas";

function register(folder: string, name: string, face: string): string {
  const file = createRequire(import.meta.url).resolve(`@expo-google-fonts/${folder}/${face}/${name}_${face}.ttf`);
  GlobalFonts.registerFromPath(file, `dochop-${name}-${face}`);
  return `dochop-${name}-${face}`;
}

function family(folder: string, name: string) {
  return { regular: register(folder, name, "400Regular"), bold: register(folder, name, "700Bold") };
}

export const sans = { ...family("noto-sans", "NotoSans"), medium: register("noto-sans", "NotoSans", "500Medium") };
const [serif, typewriter] = [family("tinos", "Tinos"), family("courier-prime", "CourierPrime")];
export const typefaces = [sans, serif, typewriter];

function oneWeight(folder: string, name: string) {
  const regular = register(folder, name, "400Regular");
  return { regular, bold: regular };
}

const thermal = oneWeight("share-tech-mono", "ShareTechMono");
export const tillFaces = [
  ...[thermal, thermal, oneWeight("vt323", "VT323"), typewriter].map((face) => ({ ...face, proportional: false })),
  ...[sans, sans, serif].map((face) => ({ ...face, proportional: true })),
];
