/** What both views are made of: a panel beside a page, which takes dropped files. */
import type { ComponentChildren } from "preact";
import type { Step } from "#lib/derive/operators.js";

export interface ViewProps {
  isShown: boolean;
  model: string;
  password: string;
}

export function View(props: { isShown: boolean; onFiles(files: File[]): void; children: ComponentChildren }) {
  return (
    <main hidden={!props.isShown} onDrop={(event) => props.onFiles([...(event.dataTransfer?.files ?? [])])}>
      {props.children}
    </main>
  );
}

export function FileButton(props: { label: string; multiple?: boolean; onFiles(files: File[]): void }) {
  const choose = ({ currentTarget: input }: { currentTarget: HTMLInputElement }) => {
    props.onFiles([...(input.files ?? [])]);
    input.value = "";
  };
  return (
    <label class="file">
      {props.label}
      <input type="file" multiple={props.multiple} onChange={choose} />
    </label>
  );
}

export function Problem({ children }: { children?: string }) {
  return children ? (
    <p class="problem" role="alert">
      {children}
    </p>
  ) : null;
}

const signs: Record<string, string> = { add: "+", sub: "−", mul: "×", div: "÷" };

export function Steps({ steps }: { steps: Step[] }) {
  return (
    <ol class="steps">
      {steps.map(({ op, args, result }, index) => (
        <li key={index}>
          {signs[op] ? args.join(` ${signs[op]} `) : `${op}(${args.join(", ")})`} = {result}
        </li>
      ))}
    </ol>
  );
}
