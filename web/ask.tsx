/** A question about one document: the skills as they run, the answer, and the regions that it cites. */
import { useState } from "preact/hooks";
import type { Answer } from "#lib/agent/ask.js";
import type { Step } from "#lib/agent/state.js";
import type { Progress } from "#lib/progress.js";
import { call, describe, messageOf } from "./api.ts";
import { Sheet } from "./sheet.tsx";
import { FileButton, Problem, Steps, View, type ViewProps } from "./view.tsx";

interface Exchange {
  steps: Step[];
  running?: AbortController;
  progress?: string;
  answer?: Answer;
  problem?: string;
}

export function AskView({ isShown, model, password }: ViewProps) {
  const [file, setFile] = useState<File>();
  const [question, setQuestion] = useState("");
  const [page, setPage] = useState(1);
  const [{ steps, running, progress, answer, problem }, setExchange] = useState<Exchange>({ steps: [] });

  function open([chosen]: File[]): void {
    if (!chosen) return;
    running?.abort();
    setFile(chosen);
    setPage(1);
    setExchange({ steps: [] });
  }

  async function ask(event: Event): Promise<void> {
    event.preventDefault();
    if (running) return running.abort();
    const stop = new AbortController();
    setExchange({ steps: [], running: stop });
    // Once another document is open, this question's news no longer counts.
    const update = (change: (now: Exchange) => Partial<Exchange>) =>
      setExchange((now) => (now.running === stop ? { ...now, ...change(now) } : now));
    const onEvent = (name: string, data: unknown) =>
      update((now) =>
        name === "step"
          ? { steps: [...now.steps, data as Step], progress: undefined }
          : { progress: describe(data as Progress) },
      );
    try {
      const found = await call<Answer>("ask", {
        form: { file, question, model, password },
        signal: stop.signal,
        onEvent,
      });
      update(() => ({ answer: found, running: undefined }));
      setPage(found.evidence[0]?.page ?? found.pages[0] ?? page);
    } catch (error) {
      update(() => ({ problem: stop.signal.aborted ? undefined : messageOf(error), running: undefined }));
    }
  }

  return (
    <View isShown={isShown} onFiles={open}>
      <div class="panel">
        <form class="setup" onSubmit={ask}>
          <input
            aria-label="Question"
            placeholder="A question about the document"
            value={question}
            onInput={(event) => setQuestion(event.currentTarget.value)}
          />
          <div class="row">
            <FileButton label="Open a document" onFiles={open} />
            <button type="submit" class="main" disabled={!running && !(file && question.trim())}>
              {running ? "Stop" : "Ask the document"}
            </button>
          </div>
        </form>
        <ol class="skills" aria-live="polite">
          {steps.map(({ skill, argument, pages, output, steps: sums = [] }, index) => (
            <li key={index}>
              <strong>{skill}</strong> {argument}{" "}
              <span class="hint">{pages?.length && skill !== "Inspect" ? `pages ${pages.join(", ")}` : ""}</span>
              <p>{output}</p>
              <Steps steps={sums} />
            </li>
          ))}
        </ol>
        {running && <p class="hint">{progress ?? "working"}…</p>}
        <Problem>{problem}</Problem>
        {answer && (
          <section class="answer" aria-label="Answer">
            <h2>{answer.found ? answer.answer : "The model found no answer in the document."}</h2>
            <ol class="cited">
              {answer.evidence.map((each) => (
                <li key={each.id}>
                  <button type="button" onClick={() => setPage(each.page)}>
                    <span class="hint">
                      Page {each.page}, {each.type}
                    </span>{" "}
                    {each.text.slice(0, 200)}
                  </button>
                </li>
              ))}
            </ol>
          </section>
        )}
      </div>
      {file ? (
        <Sheet file={file} password={password} page={page} onPage={setPage} marks={answer?.evidence ?? []} />
      ) : (
        <p class="empty">Drop a PDF here, and ask it a question.</p>
      )}
    </View>
  );
}
