/** Correcting a value: its evidence, its formula, and what they come to. */
import type { FieldResult } from "#lib/extract/field.js";
import { call } from "./api.ts";
import { corrected, type Draft, type Field, formulas, ticks } from "./draft.ts";
import { useAnswer, useKeys } from "./hooks.ts";
import { Problem, Steps } from "./view.tsx";

export type Outcome = Pick<FieldResult, "value" | "steps">;

interface Props {
  field: Field;
  draft: Draft;
  page: number;
  onChange(draft?: Draft): void;
  onSave(outcome: Outcome): void;
}

export function showValue(value: FieldResult["value"]): string {
  return value === null ? "no value" : Array.isArray(value) ? `${value.length} rows` : String(value);
}

export function Editor({ field, draft, page, onChange, onSave }: Props) {
  const { pieces, formula } = draft;
  const check = (signal: AbortSignal) => call<Outcome>("check", { json: corrected(field, draft), signal });
  const { answer, error } = useAnswer(check, [draft]);
  // With the formula `first`, the pieces after the first would be taught as evidence, and then passed over.
  const spare = formula === "first" && pieces.length > 1 ? "Choose a formula, or keep one piece." : undefined;
  const save = () => answer && !spare && onSave(answer);
  useKeys({ s: save, Escape: () => onChange() });
  const choices = field.type === "boolean" ? ticks : formulas;
  const setPieces = (changed: Draft["pieces"]) => onChange({ ...draft, pieces: changed });
  const setFormula = (event: { currentTarget: { value: string } }) =>
    onChange({ ...draft, formula: event.currentTarget.value });

  return (
    <div class="details">
      <p class="hint">Click what the value rests on, or move there with the arrow keys and press Enter.</p>
      <ol class="pieces">
        {pieces.map((piece, index) => (
          <li key={index}>
            <input
              aria-label={`Piece ${index + 1}`}
              value={piece.text}
              onInput={(event) => setPieces(pieces.with(index, { ...piece, text: event.currentTarget.value }))}
            />
            <span class="hint">page {piece.page}</span>
            <button
              type="button"
              aria-label={`Remove piece ${index + 1}`}
              onClick={() => setPieces(pieces.toSpliced(index, 1))}
            >
              ×
            </button>
          </li>
        ))}
      </ol>
      <div class="row">
        <button type="button" onClick={() => setPieces([...pieces, { text: "", page }])}>
          Type a piece
        </button>
        <button type="button" onClick={() => setPieces([])}>
          Clear
        </button>
      </div>
      {field.type !== "list" && (
        <div class="row">
          <select aria-label="Formula" value={formula in choices ? formula : ""} onChange={setFormula}>
            {Object.entries({ ...choices, "": "Another formula" }).map(([value, name]) => (
              <option key={value} value={value}>
                {name}
              </option>
            ))}
          </select>
          {field.type !== "boolean" && (
            <input aria-label="Formula's text" placeholder="x1 * x2 / 100" value={formula} onInput={setFormula} />
          )}
        </div>
      )}
      <Steps steps={answer?.steps ?? []} />
      <Problem>{error ?? spare}</Problem>
      <div class="row">
        <button type="button" class="main" disabled={!answer || spare !== undefined} onClick={save}>
          {pieces.length === 0 ? `Save as not on page ${page}` : `Save ${answer ? showValue(answer.value) : ""}`}{" "}
          <kbd>s</kbd>
        </button>
        <button type="button" onClick={() => onChange()}>
          Cancel <kbd>Esc</kbd>
        </button>
      </div>
    </div>
  );
}
