/** The documents and the schema, and taking the documents through the model. */
import { useRef, useState } from "preact/hooks";
import type { FieldResult } from "#lib/extract/field.js";
import type { Progress } from "#lib/progress.js";
import { call, describe, messageOf } from "./api.ts";
import type { Field } from "./draft.ts";
import { FileButton, Problem } from "./view.tsx";

/** One field of one document. */
export interface Item {
  file: File;
  field: Field;
  result: FieldResult;
  saved?: "accepted" | "corrected";
}

interface Props {
  files: File[];
  model: string;
  password: string;
  onFiles(files: File[]): void;
  onItems(file: File, items: Item[]): void;
}

const example = "- { key: line_totals, description: The sum of the line amounts., type: number }\n";
/** A browser has six connections to a server, and pages need some of them. */
const atOnce = 3;

export function Setup({ files, model, password, onFiles, onItems }: Props) {
  const [schema, setSchema] = useState(localStorage.getItem("schema") ?? example);
  const [problem, setProblem] = useState<string>();
  const [notes, setNotes] = useState(new Map<File, { text: string; failed?: boolean }>());
  const [running, setRunning] = useState<AbortController>();
  /** What each document was last read with. */
  const done = useRef(new Map<File, string>()).current;
  const job = JSON.stringify([schema, model]);
  const waiting = files.filter((file) => done.get(file) !== job);
  const note = (file: File, text: string, failed?: boolean) =>
    setNotes((all) => new Map(all).set(file, { text, failed }));

  async function read(file: File, fields: Field[], signal: AbortSignal): Promise<void> {
    try {
      note(file, "reading");
      const onEvent = (_: string, progress: unknown) => note(file, describe(progress as Progress));
      const form = { file, schema, model, password };
      const found = await call<{ fields: Record<string, FieldResult> }>("extract", { form, signal, onEvent });
      onItems(
        file,
        fields.map((field) => ({ file, field, result: found.fields[field.key] as FieldResult })),
      );
      done.set(file, job);
      note(file, "");
    } catch (error) {
      note(file, signal.aborted ? "stopped" : messageOf(error), true);
    }
  }

  /** A sheet is shown as the list that it stands for. */
  async function load(file: File): Promise<void> {
    try {
      const fields = await call<Field[]>("fields", { form: { schema: file } });
      setSchema(/\.(csv|tsv|xlsx)$/i.test(file.name) ? JSON.stringify(fields, null, 1) : await file.text());
      setProblem(undefined);
    } catch (error) {
      setProblem(messageOf(error));
    }
  }

  async function extract(): Promise<void> {
    const stop = new AbortController();
    setRunning(stop);
    setProblem(undefined);
    try {
      const fields = await call<Field[]>("fields", { form: { schema } });
      localStorage.setItem("schema", schema);
      const queue = waiting.values();
      const work = async () => {
        for (const file of queue) await read(file, fields, stop.signal);
      };
      await Promise.all(Array.from({ length: atOnce }, work));
    } catch (error) {
      setProblem(messageOf(error));
    }
    setRunning(undefined);
  }

  return (
    <section class="setup" aria-label="Documents and schema">
      <textarea
        aria-label="Schema"
        rows={6}
        wrap="off"
        spellcheck={false}
        value={schema}
        onInput={(event) => setSchema(event.currentTarget.value)}
      />
      <div class="row">
        <FileButton label="Add documents" multiple onFiles={onFiles} />
        <FileButton label="Load a schema" onFiles={([file]) => file && load(file)} />
        <button
          type="button"
          class="main"
          disabled={!running && waiting.length === 0}
          onClick={() => (running ? running.abort() : extract())}
        >
          {running ? "Stop" : "Extract"}
        </button>
      </div>
      <Problem>{problem}</Problem>
      <ul class="waiting" aria-live="polite">
        {waiting.map((file) => (
          <li key={file}>
            {file.name} <span class={notes.get(file)?.failed ? "problem" : "hint"}>{notes.get(file)?.text}</span>
          </li>
        ))}
      </ul>
    </section>
  );
}
