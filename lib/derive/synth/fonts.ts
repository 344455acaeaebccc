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
export const typefaces = [sans, family("tinos", "Tinos"), family("courier-prime", "CourierPrime")];
