/** Takes documents' pages through a model in batches, and keeps what each page gave in a journal. */
import { type Asking, askModel, digestOfAsking, digestOfPrompt, sequencesPerCall } from "../derive/ask-model.ts";
import { readReplies } from "../derive/reading.ts";
import { questionOf } from "../derive/task.ts";
import { type PageOptions, readPages } from "../documents/pages.ts";
import { InputError } from "../errors.ts";
import { digest, type Journal } from "../journal.ts";
import type { Model, Prepared } from "../models/model.ts";
import { needsEvidenceOnly, type PageReading } from "./field.ts";
import type { Field } from "./schema.ts";

export interface Document {
  file: string;
  /** For each page that is not blank, a reading of each field. */
  pages: PageReading[][];
  error?: string;
}

interface WaitingPage {
  document: Document;
  place: number;
  number: number;
  key: string;
  questions: Prepared[];
}

/** The documents in it have no page in any later batch. */
interface Batch {
  pages: WaitingPage[];
  documents: Document[];
}

/** Each holds its pixels until the tower has seen it. */
const mostPagesPerBatch = 16;

export class Reader {
  constructor(
    private readonly model: Model,
    private readonly fields: Field[],
    private readonly asking: Asking,
    private readonly pageOptions: PageOptions,
    private readonly journal: Journal<PageReading[]>,
  ) {}

  /** The next batch's pages are decoded while the model reads this one's. */
  async *read(files: string[], onPages: (count: number) => void): AsyncGenerator<Document> {
    const batches = this.#batches(files);
    try {
      for (let next = await batches.next(); !next.done; ) {
        const { pages, documents } = next.value;
        [, next] = await Promise.all([this.#ask(pages), batches.next()]);
        onPages(pages.length);
        yield* documents;
      }
    } finally {
      await batches.return(undefined);
    }
  }

  async *#batches(files: string[]): AsyncGenerator<Batch> {
    const { model, fields, asking } = this;
    const job = this.journal.file
      ? digest(await digestOfAsking(model, asking), JSON.stringify(fields.map(needsEvidenceOnly)))
      : "";
    const size = Math.min(mostPagesPerBatch, Math.ceil(sequencesPerCall / (fields.length * asking.samples)));
    let batch: Batch = { pages: [], documents: [] };
    for (const file of files) {
      const document: Document = { file, pages: [] };
      try {
        for await (const { number, image, blank } of readPages(file, this.pageOptions)) {
          asking.signal?.throwIfAborted();
          if (blank) continue;
          const questions = await Promise.all(
            fields.map((field) => model.prepare([questionOf({ images: [image], field })])),
          );
          const key = digest(job, String(number), ...questions.map(digestOfPrompt));
          const known = this.journal.get(key);
          const place = document.pages.push(known ?? []) - 1;
          if (known || batch.pages.push({ document, place, number, key, questions }) < size) continue;
          yield batch;
          batch = { pages: [], documents: [] };
        }
      } catch (error) {
        if (!(error instanceof InputError)) throw error;
        document.error = error.message;
      }
      batch.documents.push(document);
    }
    yield batch;
  }

  async #ask(pages: WaitingPage[]): Promise<void> {
    if (pages.length === 0) return;
    const replies = await askModel(
      this.model,
      pages.flatMap(({ questions }) => questions),
      this.asking,
    );
    for (const [index, { document, place, number, key }] of pages.entries()) {
      document.pages[place] = this.fields.map((field, offset) => ({
        ...readReplies(replies[index * this.fields.length + offset] ?? [], field.description, needsEvidenceOnly(field)),
        page: number,
      }));
      await this.journal.set(key, document.pages[place]);
    }
  }
}
