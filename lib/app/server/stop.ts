/** Ends a stream of text before the first of some stop strings, which may come in several pieces. */
export class StopScanner {
  hasStopped = false;
  #held = "";

  constructor(private readonly stops: string[]) {}

  /** Returns the text that can no longer be part of a stop string. */
  add(piece: string): string {
    if (this.hasStopped) return "";
    const text = this.#held + piece;
    // Of those that the text holds, the first to be complete counts, however the text was cut.
    const [first] = this.stops
      .map((stop) => ({ start: text.indexOf(stop), end: text.indexOf(stop) + stop.length }))
      .filter(({ start }) => start >= 0)
      .sort((a, b) => a.end - b.end || a.start - b.start);
    this.hasStopped = first !== undefined;
    let free = first?.start ?? 0;
    while (!first && free < text.length && !this.stops.some((stop) => stop.startsWith(text.slice(free)))) free++;
    this.#held = first ? "" : text.slice(free);
    return text.slice(0, free);
  }

  /** What is still held when the stream ends. */
  rest(): string {
    return this.#held;
  }
}
