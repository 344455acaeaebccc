/** The state that several views keep in the same way. */
import { useEffect, useState } from "preact/hooks";
import { messageOf } from "./api.ts";

/** Asks again whenever `inputs` change, and gives only the answer for the present ones. */
export function useAnswer<T>(
  ask: (signal: AbortSignal) => Promise<T>,
  inputs: unknown[],
): { answer?: T; error?: string } {
  const [state, setState] = useState<{ answer?: T; error?: string; inputs?: unknown[] }>({});
  useEffect(() => {
    const stale = new AbortController();
    ask(stale.signal).then(
      (answer) => stale.signal.aborted || setState({ answer, inputs }),
      (error) => stale.signal.aborted || setState({ error: messageOf(error), inputs }),
    );
    return () => stale.abort();
  }, inputs);
  return state.inputs?.every((input, index) => input === inputs[index]) ? state : {};
}

/** Single keys, except while the user types. */
export function useKeys(actions: Record<string, () => void>): void {
  useEffect(() => {
    const press = (event: KeyboardEvent) => {
      const isTyping =
        event.target instanceof Element && event.target.matches("textarea, select, input:not([type=file])");
      const action = actions[event.key];
      if (!action || event.ctrlKey || event.metaKey || event.altKey || (isTyping && event.key !== "Escape")) return;
      event.preventDefault();
      if (!event.repeat) action();
    };
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  });
}
