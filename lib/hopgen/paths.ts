/** Evidence paths: walks of two to four pages along the graph's edges. */
import type { Random } from "../derive/synth/random.ts";
import type { Edge } from "./graph.ts";

export interface Path {
  pages: number[];
  relations: string[];
  elements: string[];
}

const [fewestPages, mostPages] = [2, 4];

/** One walk from each edge, in random order, and no two over the same pages. */
export function pathsOf(edges: Edge[], most: number, random: Random): Path[] {
  const touching = new Map<number, Edge[]>();
  for (const edge of edges) for (const page of edge.pages) touching.getOrInsert(page, []).push(edge);
  const paths = new Map<string, Path>();
  for (const first of random.sample(edges, edges.length)) {
    if (paths.size === most) break;
    const [walked, pages] = [[first], random.sample(first.pages, 2)];
    for (const length = random.integer(fewestPages, mostPages); pages.length < length; ) {
      const onward = touching
        .get(pages.at(-1) as number)
        ?.filter((edge) => edge.pages.some((page) => !pages.includes(page)));
      if (!onward?.length) break;
      const next = random.pick(onward);
      walked.push(next);
      pages.push(...next.pages.filter((page) => !pages.includes(page)));
    }
    const [relations, elements] = [walked.map(({ relation }) => relation), walked.flatMap((edge) => edge.elements)];
    paths.set(pages.toSorted((a, b) => a - b).join(), { pages, relations, elements: [...new Set(elements)] });
  }
  return [...paths.values()];
}
