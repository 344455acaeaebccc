/** Takes documents' pages through a model in batches, and keeps what each page gave in a journal. */
import { type Asking, askModel, digestOfAsking, digestOfPrompt, sequencesPerCall } from "../derive/ask-model.ts";
import { type Reading, readReplies } from "../derive/reading.ts";
import { questionOf } from "../derive/task.ts";
import { Document, type PageWithWords } from "../documents/document.ts";
import type { Upload } from "../documents/files.ts";
import type { Turn } from "../documents/geometry.ts";
import { readPage } from "../documents/pages.ts";
import type { DocumentSettings } from "../documents/settings.ts";
import { asInputError, InputError } from "../errors.ts";
import { digest, type Journal } from "../journal.ts";
import type { Model, Prepared } from "../models/model.ts";
import { recentPictures } from "../models/pictures.ts";
import { Retriever } from "../search/retriever.ts";
import { votesIn } from "./convention.ts";
import { needsEvidenceOnly, type PageReading } from "./field.ts";
import { Locator } from "./locate.ts";
import type { Field } from "./schema.ts";

export interface ReadDocument {
  file: string | Upload;
  /** For each field, a reading of each page that it was asked of and that is not blank. */
  readings: Map<Field, PageReading[]>;
  /** The pages that a field was asked of, where those are not all. */
  retrieved: Map<Field, number[]>;
  error?: string;
}

interface WaitingPage {
  document: ReadDocument;
  page: PageWithWords;
  fields: Field[];
  key: string;
  questions: Prepared[];
}

/** The documents in it have no page in any later batch. */
interface Batch {
  pages: WaitingPage[];
  documents: ReadDocument[];
}

/** Each holds its pixels until the tower has seen it. */
const mostPagesPerBatch = 16;
/** In a document of more pages than the first, a field is asked of as many as the second. */
const [mostPagesReadWhole, pagesRetrieved] = [20, 5];

export class Reader {
  constructor(
    private readonly model: Model,
    private readonly fields: Field[],
    private readonly asking: Asking,
    private readonly settings: DocumentSettings & { trim?: boolean },
    private readonly journal: Journal<Reading[]>,
  ) {}

  async *read(files: (string | Upload)[], onPages: (count: number) => void): AsyncGenerator<ReadDocument> {
    const documents = files.map((file) => ({
      file,
      readings: new Map(this.fields.map((field) => [field, []])),
      retrieved: new Map(),
    }));
    for await (const document of this.#read(documents, (opened, each) => this.#retrieve(opened, each), onPages)) {
      // A value that was worked out, such as a sum, may have parts on any page.
      const derived = [...document.retrieved].filter(([field]) =>
        document.readings.get(field)?.some(({ steps }) => steps.length > 0),
      );
      for (const [field] of derived) document.retrieved.delete(field);
      const rest = async () => (page: number) =>
        derived.flatMap(([field, asked]) => (asked.includes(page) ? [] : field));
      yield* derived.length > 0 && !document.error ? this.#read([document], rest, onPages) : [document];
    }
  }

  /** Fields with a formula, and lists, are always asked of every page. */
  async #retrieve(opened: Document, { retrieved }: ReadDocument): Promise<(page: number) => Field[]> {
    const single =
      opened.pageCount > mostPagesReadWhole ? this.fields.filter((field) => !needsEvidenceOnly(field)) : [];
    const retriever = single.length > 0 && (await Retriever.open(opened, { signal: this.asking.signal }));
    for (const field of single) {
      const hits = retriever ? await retriever.search(`${field.key} ${field.description}`, pagesRetrieved) : [];
      if (hits.length > 0)
        retrieved.set(
          field,
          hits.map(({ page }) => page),
        );
    }
    return (page) => this.fields.filter((field) => retrieved.get(field)?.includes(page) ?? true);
  }

  /** The next batch's pages are parsed while the model reads this one's. */
  async *#read(documents: ReadDocument[], plan: Plan, onPages: (count: number) => void): AsyncGenerator<ReadDocument> {
    const batches = this.#batches(documents, plan);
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

  async *#batches(documents: ReadDocument[], plan: Plan): AsyncGenerator<Batch> {
    const { model, asking } = this;
    const job = this.journal.file ? await digestOfAsking(model, asking) : "";
    const size = Math.min(mostPagesPerBatch, Math.ceil(sequencesPerCall / (this.fields.length * asking.samples)));
    let batch: Batch = { pages: [], documents: [] };
    for (const document of documents) {
      try {
        const { file } = document;
        await using opened = await Document.open(typeof file === "string" ? file : file.bytes, this.settings);
        const fieldsOn = await plan(opened, document);
        for await (const page of opened.pages({ signal: asking.signal })) {
          const waiting = await this.#prepare(opened, { document, page, fields: fieldsOn(page.page) }, job);
          const known = waiting && this.journal.get(waiting.key);
          if (known) record(waiting, known);
          if (!waiting || known || batch.pages.push(waiting) < size) continue;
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

  async #prepare(
    opened: Document,
    wanted: Omit<WaitingPage, "key" | "questions">,
    job: string,
  ): Promise<WaitingPage | undefined> {
    const { page, fields } = wanted;
    if (fields.length === 0) return undefined;
    const view = { trim: this.settings.trim, turn: (page.rotation / 90) as Turn };
    const { image, blank } = await readPage(opened.source, opened.source.bytes, page.page, view).catch((error) =>
      Promise.reject(asInputError(error)),
    );
    if (blank) return undefined;
    const questions = await Promise.all(
      fields.map((field) => this.model.prepare([questionOf({ images: [image], field })])),
    );
    const ofFields = digest(job, JSON.stringify(fields.map(needsEvidenceOnly)));
    return { ...wanted, questions, key: digest(ofFields, String(page.page), ...questions.map(digestOfPrompt)) };
  }

  async #ask(pages: WaitingPage[]): Promise<void> {
    if (pages.length === 0) return;
    const replies = await askModel(
      this.model,
      pages.flatMap(({ questions }) => questions),
      this.asking,
    );
    this.model.forgetPictures(recentPictures);
    for (const waiting of pages) {
      const readings = waiting.fields.map((field) =>
        readReplies(replies.shift() ?? [], field.description, needsEvidenceOnly(field)),
      );
      record(waiting, readings);
      await this.journal.set(waiting.key, readings);
    }
  }
}

/** Which fields to ask of each page of a document. */
type Plan = (opened: Document, document: ReadDocument) => Promise<(page: number) => Field[]>;

function record({ document, fields, page: { page, words, source, isExact } }: WaitingPage, readings: Reading[]): void {
  const locator = new Locator(words);
  const votes = votesIn(words.map(([text]) => text));
  for (const [index, reading] of readings.entries()) {
    const check = source === "none" ? undefined : isExact ? "exact" : "rough";
    document.readings
      .get(fields[index] as Field)
      ?.push({ ...reading, page, boxes: locator.boxesOf(reading.evidence), check, votes });
  }
}
