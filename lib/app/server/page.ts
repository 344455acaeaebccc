/** The review page's files, read once. Its policy lets it load nothing from elsewhere, and run no script but these. */
import { createHash } from "node:crypto";
import { readdir, readFile } from "node:fs/promises";
import { secureHeaders } from "hono/secure-headers";
import type { App } from "./route.ts";

const root = new URL("../../../", import.meta.url);
const libraries = ["preact", "preact/hooks", "preact/jsx-runtime"];

export async function mountPage(app: App): Promise<void> {
  const read = (path: string) => readFile(new URL(path, root), "utf8");
  const html = await read("web/index.html");
  const importMap = /<script type="importmap">([^<]*)/.exec(html)?.[1] ?? "";
  const contentSecurityPolicy = {
    defaultSrc: ["'self'"],
    scriptSrc: ["'self'", `'sha256-${createHash("sha256").update(importMap).digest("base64")}'`],
    imgSrc: ["data:"],
    baseUri: ["'none'"],
    formAction: ["'none'"],
    frameAncestors: ["'none'"],
  };
  app.use(secureHeaders({ contentSecurityPolicy, strictTransportSecurity: false }));

  const offer = (path: string, type: string, content: string) =>
    app.get(path, (context) => context.body(content, 200, { "Content-Type": `text/${type}; charset=utf-8` }));
  offer("/", "html", html);
  offer("/style.css", "css", await read("web/style.css"));
  for (const name of await readdir(new URL("dist/web", root)))
    offer(`/${name}`, "javascript", await read(`dist/web/${name}`));
  for (const name of libraries) offer(`/${name}.js`, "javascript", await read(import.meta.resolve(name)));
}
