/** Every extracted value, least confident first, beside its page. Each is accepted or corrected, and so becomes an example. */
import { useEffect, useRef, useState } from "preact/hooks";
import type { Review } from "#lib/app/server/labels.js";
import type { FieldResult } from "#lib/extract/field.js";
import { call, messageOf } from "./api.ts";
import { accepted, corrected, type Draft, draftOf, mayPick, picked, piecesOf } from "./draft.ts";
import { Editor, type Outcome, showValue } from "./editor.tsx";
import { useKeys } from "./hooks.ts";
import { type Item, Setup } from "./setup.tsx";
import { type Picking, Sheet } from "./sheet.tsx";
import { Problem, Steps, View, type ViewProps } from "./view.tsx";

const isSame = (a: Item, b?: Item) => a.file === b?.file && a.field.key === b.field.key;

export function ReviewView({ isShown, model, password }: ViewProps) {
  const [files, setFiles] = useState<File[]>([]);
  const [items, setItems] = useState<Item[]>([]);
  const [chosen, setChosen] = useState<Item>();
  const [turned, setTurned] = useState<number>();
  const [draft, setDraft] = useState<Draft>();
  const [status, setStatus] = useState<{ saved?: string; problem?: string }>({});
  const item = items.find((each) => isSame(each, chosen)) ?? items[0];
  const page = turned ?? item?.result.page ?? 1;
  const addFiles = (more: File[]) => setFiles([...files, ...more]);

  /** A field that has been saved stays as the user left it. */
  const addItems = (file: File, found: Item[]) =>
    setItems((all) => {
      const kept = all.filter((each) => each.file !== file || each.saved);
      const fresh = found.filter((each) => !kept.some((other) => isSame(each, other)));
      return [...kept, ...fresh].sort((a, b) => a.result.confidence - b.result.confidence);
    });

  function choose(next?: Item): void {
    if (!next) return;
    setChosen(next);
    setTurned(undefined);
    setDraft(undefined);
    setStatus({ saved: status.saved });
  }

  async function save(own: Item, review: Omit<Review, "page">, saved: Item["saved"], changes?: Partial<FieldResult>) {
    try {
      const form = { file: own.file, password, review: JSON.stringify({ ...review, page }) };
      const { data, examples } = await call<{ data: string; examples: number }>("examples", { form });
      setItems((all) =>
        all.map((each) => (isSame(each, own) ? { ...own, saved, result: { ...own.result, ...changes } } : each)),
      );
      choose(items.slice(items.indexOf(own) + 1).find((each) => !each.saved) ?? own);
      setStatus({ saved: `${data} has ${examples} example${examples > 1 ? "s" : ""}.` });
    } catch (error) {
      setStatus({ ...status, problem: messageOf(error) });
    }
  }

  // A null from a trace that did not check says nothing about the page, so it cannot be accepted.
  const mayAccept =
    item &&
    !item.saved &&
    (item.result.value !== null || (item.result.evidence.length === 0 && item.result.confidence > 0));
  const accept = () => mayAccept && save(item, accepted(item.field, item.result), "accepted");
  const correct = () => {
    setChosen(item);
    setDraft(item && draftOf(item.field, item.result));
  };
  const saveDraft = (own: Item, edited: Draft, outcome: Outcome) =>
    save(own, corrected(own.field, edited), "corrected", {
      ...outcome,
      reason: undefined,
      evidence: edited.pieces.map(({ text }) => text),
      evidencePages: edited.pieces.map((piece) => piece.page),
      evidenceBoxes: edited.pieces.map(({ box }) => box ?? null),
      page,
    });
  const step = (by: number) => () => item && choose(items[items.indexOf(item) + by]);
  useKeys(isShown && !draft ? { j: step(1), k: step(-1), a: accept, c: correct } : {});

  const picking: Picking | undefined = item &&
    draft && {
      accepts: (word) => mayPick(item.field, draft, word),
      onPick: (word) => setDraft(picked(item.field, draft, word, page)),
    };
  return (
    <View isShown={isShown} onFiles={addFiles}>
      <div class="panel">
        <Setup files={files} model={model} password={password} onFiles={addFiles} onItems={addItems} />
        <p class="hint" role="status">
          {items.length > 0 && (
            <>
              Least confident first. <kbd>j</kbd> and <kbd>k</kbd> move.{" "}
            </>
          )}
          {status.saved}
        </p>
        <ol class="items">
          {items.map((each) => (
            <li key={`${files.indexOf(each.file)} ${each.field.key}`} aria-current={each === item}>
              <Summary
                item={each}
                isChosen={each === item && chosen !== undefined && !draft}
                onChoose={() => choose(each)}
              />
              {each === item && draft && (
                <Editor
                  field={item.field}
                  draft={draft}
                  page={page}
                  onChange={setDraft}
                  onSave={(outcome) => saveDraft(item, draft, outcome)}
                />
              )}
              {each === item && !draft && (
                <Working item={item} onPage={setTurned} onAccept={mayAccept ? accept : undefined} onCorrect={correct} />
              )}
              {each === item && <Problem>{status.problem}</Problem>}
            </li>
          ))}
        </ol>
      </div>
      {item ? (
        <Sheet
          file={item.file}
          password={password}
          page={page}
          onPage={setTurned}
          marks={draft?.pieces ?? piecesOf(item.result)}
          picking={picking}
        />
      ) : (
        <p class="empty">Drop PDFs and images here, list their fields, and press Extract.</p>
      )}
    </View>
  );
}

function Summary({
  item: { file, field, result, saved },
  isChosen,
  onChoose,
}: {
  item: Item;
  isChosen: boolean;
  onChoose(): void;
}) {
  const button = useRef<HTMLButtonElement>(null);
  useEffect(() => {
    if (isChosen) button.current?.focus();
  }, [isChosen]);
  return (
    <button type="button" class="summary" ref={button} onClick={onChoose}>
      <strong>{field.key}</strong>
      <span class={result.value === null ? "value hint" : "value"}>{showValue(result.value)}</span>
      <span class="hint">{file.name}</span>
      <span class={saved ? "saved" : "hint"}>{saved ?? `confidence ${result.confidence.toFixed(2)}`}</span>
    </button>
  );
}

function Working(props: { item: Item; onPage(page: number): void; onAccept?(): void; onCorrect(): void }) {
  const { field, result } = props.item;
  return (
    <div class="details">
      <p class="hint">{field.description}</p>
      <ol class="evidence">
        {piecesOf(result).map(({ text, page, box }, index) => (
          <li key={index}>
            <button
              type="button"
              class={box ? "found" : "missing"}
              title={box ? `Page ${page}` : `Not found on page ${page}`}
              onClick={() => props.onPage(page)}
            >
              {text}
            </button>
          </li>
        ))}
      </ol>
      <Steps steps={result.steps} />
      {result.reason && <p class="reason">{result.reason}</p>}
      <div class="row">
        <button type="button" class="main" disabled={!props.onAccept} onClick={props.onAccept}>
          Accept <kbd>a</kbd>
        </button>
        <button type="button" onClick={props.onCorrect}>
          Correct <kbd>c</kbd>
        </button>
      </div>
    </div>
  );
}
