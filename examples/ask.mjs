// A question about a PDF, with each step as it happens: node ask.mjs FILE QUESTION [MODEL]
import { ask } from "dochop";

const [file, question, model] = process.argv.slice(2);
const { answer, evidence } = await ask(file, question, { model, onStep: ({ skill }) => console.error(skill) });

console.log(answer);
for (const { page, text } of evidence) console.log(`Page ${page}: ${text}`);
