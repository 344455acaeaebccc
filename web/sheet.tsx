/** A document's page, with regions marked. While a value is corrected, its words are buttons. */
import { useEffect, useRef, useState } from "preact/hooks";
import type { PageView } from "#lib/app/server/review.js";
import type { Box } from "#lib/documents/geometry.js";
import { call } from "./api.ts";
import { useAnswer } from "./hooks.ts";
import { Problem } from "./view.tsx";

export type Word = PageView["words"][number];

export interface Picking {
  accepts(word: Word): boolean;
  onPick(word: Word): void;
}

interface Props {
  file: File;
  password: string;
  page: number;
  onPage(page: number): void;
  marks: { page: number; box?: Box | null }[];
  picking?: Picking;
}

export function Sheet({ file, password, page, onPage, marks, picking }: Props) {
  const ask = (signal: AbortSignal) => call<PageView>("page", { form: { file, password, page }, signal });
  const { answer: view, error } = useAnswer(ask, [file, password, page]);
  const pageCount = useRef(page);
  if (view) pageCount.current = view.pageCount;
  const paper = useRef<HTMLDivElement>(null);
  const firstMark = marks.find((mark) => mark.page === page && mark.box)?.box;
  useEffect(() => {
    if (!picking) paper.current?.querySelector(".mark")?.scrollIntoView({ block: "center" });
  }, [view, String(firstMark)]);

  return (
    <section class="sheet" aria-label="The page">
      <div class="pager">
        <span class="name">{file.name}</span>
        <button type="button" disabled={page <= 1} onClick={() => onPage(page - 1)}>
          Previous
        </button>
        <span>
          Page {page} of {pageCount.current}
        </span>
        <button type="button" disabled={page >= pageCount.current} onClick={() => onPage(page + 1)}>
          Next
        </button>
      </div>
      <Problem>{error}</Problem>
      {view && (
        <div class="paper" ref={paper} style={{ "--shape": view.width / view.height }}>
          <img src={view.picture} alt={`Page ${page}`} />
          {marks.map(
            (mark, index) =>
              mark.page === page &&
              mark.box && <div key={index} class="mark" data-number={index + 1} style={placeOf(mark.box, view)} />,
          )}
          {picking && <Words key={page} view={view} start={firstMark} {...picking} />}
        </div>
      )}
    </section>
  );
}

/** They are one stop for Tab, and the arrow keys move among them. */
function Words({ view, start, accepts, onPick }: Picking & { view: PageView; start?: Box | null }) {
  const words = view.words.filter(accepts);
  const [current, setCurrent] = useState(0);
  const all = useRef<HTMLDivElement>(null);
  const focus = (index: number) => (all.current?.children[index] as HTMLElement | undefined)?.focus();
  useEffect(
    () =>
      focus(
        Math.max(
          0,
          words.findIndex(({ box }) => `${box}` === `${start}`),
        ),
      ),
    [],
  );
  const move = (event: KeyboardEvent) => {
    const direction = directions[event.key];
    if (!direction) return;
    event.preventDefault();
    focus(nearest(words, current, direction));
  };
  return (
    <div ref={all} role="toolbar" aria-label="The page's words" onKeyDown={move}>
      {words.map((word, index) => (
        <button
          key={index}
          type="button"
          class="word"
          title={word.text}
          tabIndex={index === current ? 0 : -1}
          style={placeOf(word.box, view)}
          onFocus={() => setCurrent(index)}
          onClick={() => onPick(word)}
        />
      ))}
    </div>
  );
}

type Direction = [x: number, y: number];
const directions: Record<string, Direction> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/** Straying sideways counts more than going far, so that a column or a line is followed. */
function nearest(words: Word[], from: number, [x, y]: Direction): number {
  const [left = 0, top = 0, right = 0, bottom = 0] = words[from]?.box ?? [];
  const costs = words.map(({ box }) => {
    const [dx, dy] = [box[0] + box[2] - left - right, box[1] + box[3] - top - bottom];
    const ahead = dx * x + dy * y;
    return ahead > bottom - top ? ahead + 3 * Math.abs(dx * y + dy * x) : Number.POSITIVE_INFINITY;
  });
  const least = Math.min(...costs);
  return Number.isFinite(least) ? costs.indexOf(least) : from;
}

function placeOf([left, top, right, bottom]: Box, { width, height }: PageView) {
  const share = (length: number, whole: number) => `${(100 * length) / whole}%`;
  return {
    left: share(left, width),
    top: share(top, height),
    width: share(right - left, width),
    height: share(bottom - top, height),
  };
}
