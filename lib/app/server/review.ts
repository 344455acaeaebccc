/** The routes that reviewing needs: a schema's fields, a page with its words, and checking and saving a label. */
import { z } from "zod";
import { toDataUrl } from "../../documents/image.ts";
import { withDocument } from "../../documents/parse.ts";
import type { DocumentSettings } from "../../documents/settings.ts";
import { fieldSchema, readSchema } from "../../extract/schema.ts";
import { parseJson } from "../../validate.ts";
import { type Labels, reviewSchema, workOut } from "./labels.ts";
import { form, json, type Route, route } from "./route.ts";
import { box, bytesOf, file, password, schemaOf, schemaPart, step, value, wholeNumber } from "./shapes.ts";

const pictureSide = 2000;

const pageView = z.object({
  pageCount: z.int(),
  width: z.number(),
  height: z.number(),
  picture: z.string().describe("The upright page, as a data URL"),
  words: z.array(z.object({ text: z.string(), box })),
});
export type PageView = z.output<typeof pageView>;

export function reviewRoutes(labels: Labels, reading: DocumentSettings): Route[] {
  return [
    route({
      path: "/v1/fields",
      summary: "Check a schema, and list its fields",
      body: form(z.strictObject({ schema: schemaPart })),
      output: z.array(fieldSchema),
      handle: async ({ schema }) => (await readSchema(await schemaOf(schema))).map(({ constraint, ...field }) => field),
    }),
    route({
      path: "/v1/page",
      summary: "Draw a page, and locate its words",
      body: form(z.strictObject({ file, password, page: wholeNumber.default(1) })),
      output: pageView,
      handle: async ({ file, page, password }) =>
        withDocument(await bytesOf(file), { ...reading, password }, async (document) => {
          const { width, height, words } = await document.page(page);
          return {
            pageCount: document.pageCount,
            width,
            height,
            picture: await toDataUrl(await document.draw(page, pictureSide)),
            words: words.map(([text, ...place]) => ({ text, box: place })),
          };
        }),
    }),
    route({
      path: "/v1/check",
      summary: "Work out the value that a review gives, and save nothing",
      body: json(reviewSchema),
      output: z.object({ value, steps: z.array(step) }),
      async handle(review) {
        const { value, trace } = workOut(review);
        return { value, steps: trace.steps };
      },
    }),
    route({
      path: "/v1/examples",
      summary: "Save a review as a training example, in place of any earlier one of that document and field",
      body: form(z.strictObject({ file, password, review: z.string().describe("As /v1/check takes it, in JSON") })),
      output: z.object({ data: z.string().describe("The file to train on"), examples: z.int() }),
      async handle({ file, password, review }) {
        const checked = parseJson(reviewSchema, review, "The review");
        return withDocument(await bytesOf(file), { ...reading, password }, (document) =>
          labels.save(document, checked),
        );
      },
    }),
  ];
}
