/** Node 20 has no `Map.groupBy`. Groups and their members keep the order in which they first came. */
export function groups<T>(items: Iterable<T>, nameOf: (item: T) => string): Map<string, T[]> {
  const found = new Map<string, T[]>();
  for (const item of items) {
    if (!found.get(nameOf(item))?.push(item)) found.set(nameOf(item), [item]);
  }
  return found;
}
