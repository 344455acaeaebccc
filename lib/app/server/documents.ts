/** The routes for `extract` and `ask`. */
import { z } from "zod";
import { type Answer, ask } from "../../agent/ask.ts";
import { askSettings } from "../../agent/settings.ts";
import type { DocumentSettings } from "../../documents/settings.ts";
import { InputError } from "../../errors.ts";
import { extract } from "../../extract/extract.ts";
import type { FieldResult } from "../../extract/field.ts";
import type { FieldList, JsonSchema } from "../../extract/schema.ts";
import { forConversation } from "../../models/local.ts";
import type { Reporting } from "../../progress.ts";
import { querySchema } from "../../search/settings.ts";
import { type Models, modelName } from "./models.ts";
import { form, type Job, type Route, route } from "./route.ts";
import { box, bytesOf, file, password, schemaOf, schemaPart, step, value, wholeNumber } from "./shapes.ts";

const fieldResult = z.object({
  value,
  reason: z.string().optional(),
  evidence: z.array(z.string()),
  evidencePages: z.array(z.int()),
  evidenceBoxes: z.array(box.nullable()),
  page: z.int().nullable(),
  steps: z.array(step),
  verified: z.boolean().describe("The value follows from the evidence. That does not show that it was read correctly."),
  confidence: z.number(),
}) satisfies z.ZodType<FieldResult>;

const answer = z.object({
  answer: z.string(),
  found: z.boolean(),
  pages: z.array(z.int()),
  evidence: z.array(
    z.object({
      id: z.string(),
      type: z.enum(["heading", "paragraph", "table", "figure", "equation", "caption"]),
      page: z.int(),
      box,
      text: z.string(),
    }),
  ),
  trajectory: z.array(
    z.object({
      skill: z.string(),
      argument: z.string().optional(),
      pages: z.array(z.int()).optional(),
      elements: z.array(z.string()).optional(),
      output: z.string().optional(),
      steps: z.array(step).optional(),
    }),
  ),
  usage: z.object({ calls: z.int(), promptTokens: z.int(), completionTokens: z.int() }),
}) satisfies z.ZodType<Answer>;

export function documentRoutes(models: Models, reading: DocumentSettings): Route[] {
  const common = { file, password, model: modelName };
  return [
    route({
      path: "/v1/extract",
      summary: "Extract checked fields from a document",
      body: form(
        z.strictObject({
          ...common,
          schema: schemaPart,
          samples: wholeNumber.max(64).optional().describe("Traces that vote on each field"),
        }),
      ),
      output: z.object({ file: z.string(), fields: z.record(z.string(), fieldResult) }),
      events: "If Accept names this type: `progress` events, then `result` or `error`",
      async handle({ file, schema, model, ...options }, job) {
        const [result] = await extract<FieldList | JsonSchema>({
          ...reading,
          ...options,
          ...reportingOf(job),
          files: { name: file.name, bytes: await bytesOf(file) },
          schema: await schemaOf(schema),
          model: await models.named(model),
        });
        if (!result?.fields) throw new InputError(`The document: ${result?.error}`);
        return result;
      },
    }),
    route({
      path: "/v1/ask",
      summary: "Answer a question about a document, and cite the evidence",
      body: form(z.strictObject({ ...common, question: querySchema, method: askSettings.shape.method })),
      output: answer,
      events: "If Accept names this type: `progress` and `step` events, then `result` or `error`",
      async handle({ file, question, model, ...options }, job) {
        return ask(await bytesOf(file), question, {
          ...reading,
          ...options,
          ...reportingOf(job),
          model: forConversation(await models.named(model)),
          onStep: (each) => job.acceptsEvents && job.send(each, "step"),
        });
      },
    }),
  ];
}

function reportingOf({ signal, acceptsEvents, send }: Job): Reporting {
  return { signal, onProgress: (progress) => acceptsEvents && send(progress, "progress") };
}
