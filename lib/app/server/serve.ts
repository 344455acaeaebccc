/** `serve`: one loaded model behind an HTTP API and the review page. */
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import type { z } from "zod";
import { documentSettings } from "../../documents/settings.ts";
import { InputError } from "../../errors.ts";
import { loadModel, type Model } from "../../models/model.ts";
import { modelSettings, parseWithModel } from "../../models/settings.ts";
import type { Reporting } from "../../progress.ts";
import { chatRoutes } from "./chat.ts";
import { documentRoutes } from "./documents.ts";
import { checkOrigin, checkToken, isLoopback, limitBody, queueUp } from "./guards.ts";
import { Labels } from "./labels.ts";
import { Models } from "./models.ts";
import { describeApi } from "./openapi.ts";
import { mountPage } from "./page.ts";
import { reviewRoutes } from "./review.ts";
import { type App, failure, mount, Refusal } from "./route.ts";
import { type ServeSettings, serveSettings } from "./settings.ts";

export interface ServeOptions extends Omit<z.input<typeof serveSettings>, "model">, Reporting {
  /** A hub id, a folder, or a loaded model, which stays its owner's. */
  model?: string | Model;
  /** What requests must send as a bearer token. DOCHOP_TOKEN by default. */
  token?: string;
}

/** Disposing of it stops the work in hand, and frees the port and the model. */
export interface Server extends AsyncDisposable {
  url: string;
}

/** It returns once it listens. `signal` aborts only the loading. */
export async function serve(options: ServeOptions = {}): Promise<Server> {
  const { signal, onProgress, token = process.env.DOCHOP_TOKEN, ...rest } = options;
  const { settings, loaded } = parseWithModel(serveSettings, rest, "serve");
  if (!token && !isLoopback(settings.host))
    throw new InputError(
      `Other machines could reach ${settings.host}: set DOCHOP_TOKEN to a secret that they must send.`,
    );
  if (token && !/^[\w.~+/=-]{16,}$/.test(token))
    throw new InputError("The token needs at least 16 letters and digits, as from `openssl rand -hex 16`.");

  const model = loaded ?? (await loadModel({ ...modelSettings.strip().parse(settings), signal, onProgress }));
  const server = createServer();
  const close = async () => {
    server.close().closeAllConnections();
    if (!loaded) await model[Symbol.asyncDispose]();
  };
  try {
    const app = await appFor(model, settings, token);
    server.on("request", getRequestListener(app.fetch, { overrideGlobalObjects: false }));
    await once(server.listen(settings.port, settings.host), "listening");
  } catch (error) {
    await close();
    throw error;
  }
  const { address, port, family } = server.address() as AddressInfo;
  return { url: `http://${family === "IPv6" ? `[${address}]` : address}:${port}`, [Symbol.asyncDispose]: close };
}

async function appFor(model: Model, settings: ServeSettings, token: string | undefined): Promise<App> {
  const models = new Models(model, settings.adapters);
  await models.names(); // A folder that is missing shows now.
  const reading = documentSettings.strip().parse(settings);
  const routes = [
    ...documentRoutes(models, reading),
    ...reviewRoutes(new Labels(settings.labels), reading),
    ...chatRoutes(models),
  ];

  const app: App = new Hono();
  app.onError(failure).notFound((context) => failure(new Refusal(404, "There is nothing at this path."), context));
  app.use(checkOrigin({ anyHost: Boolean(token) }));
  await mountPage(app);
  app.get("/openapi.json", (context) => context.json(describeApi(routes)));
  if (token) app.use(checkToken(token));
  app.use(queueUp(settings), limitBody(settings.maxMegabytes));
  for (const route of routes) mount(app, route);
  return app;
}
