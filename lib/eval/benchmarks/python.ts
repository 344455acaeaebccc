/** Python's literals, which benchmarks keep in strings. They are parsed, and never run. */

/** As `float(text)`, or undefined where that raises. */
export function floatOf(text: string): number | undefined {
  return /^\s*[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*$/i.test(text) ? Number(text) : undefined;
}

/** As `str(value)` for a float. */
export function floatText(value: number): string {
  return Number.isInteger(value) ? value.toFixed(1) : String(value);
}

/** Each item as `str` would give it. Undefined unless the text is in square brackets. */
export function listOf(text: string): string[] | undefined {
  const inside = /^\[(.*)\]$/s.exec(text.trim())?.[1];
  const items = inside?.matchAll(/\s*(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^,\s][^,]*))\s*(?:,|$)/gsy);
  return (
    items &&
    [...items].map(([, single, double, bare]) => {
      if (bare === undefined) return (single ?? double ?? "").replace(/\\(['"\\])/g, "$1");
      const number = bare.includes(".") ? floatOf(bare) : undefined;
      return number === undefined ? bare.trim() : floatText(number);
    })
  );
}
