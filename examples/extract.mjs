// Typed fields from documents: node extract.mjs ADAPTER FILE...
import { extract } from "dochop";
import { z } from "zod";

const [adapter, ...files] = process.argv.slice(2);
const schema = z.object({
  line_totals: z.number().describe("The sum of the line amounts.").meta({ formula: "sum" }),
});

for (const { file, fields, error } of await extract({ files, schema, adapter })) {
  if (!fields) console.error(file, error);
  else console.log(file, fields.line_totals.value?.toFixed(2) ?? fields.line_totals.reason);
}
