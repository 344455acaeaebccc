/** The API's description, made from the routes' own schemas. */
import { createRequire } from "node:module";
import { z } from "zod";
import type { Route } from "./route.ts";

const Failure = z.object({ error: z.object({ message: z.string(), type: z.string() }) });

export function describeApi(routes: Route[]): object {
  const { version } = createRequire(import.meta.url)("../../../package.json");
  return {
    openapi: "3.1.0",
    info: { title: "dochop", version },
    paths: Object.fromEntries(
      routes.map((route) => [route.path, { [route.body ? "post" : "get"]: operationOf(route) }]),
    ),
    components: { securitySchemes: { token: { type: "http", scheme: "bearer" } } },
    security: [{}, { token: [] }],
  };
}

function operationOf({ path, summary, body, output, events }: Route): object {
  const stream = events && { "text/event-stream": { schema: { type: "string", description: events } } };
  return {
    operationId: path.replace("/v1/", "").replace("/", "-"),
    summary,
    requestBody: body && { required: true, content: { [body.type]: mediaOf(body.schema, "input") } },
    responses: {
      200: { description: "The result", content: { "application/json": mediaOf(output, "output"), ...stream } },
      default: { description: "Why there is none", content: { "application/json": mediaOf(Failure, "output") } },
    },
  };
}

function mediaOf(type: z.ZodType, io: "input" | "output"): object {
  const { $schema: _, ...schema } = z.toJSONSchema(type, { io });
  return { schema };
}
