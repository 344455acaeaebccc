/** What a synthetic page says, apart from how it looks. */
import type { Label } from "../label.ts";

export type Block =
  | { kind: "pairs"; rows: [name: string, value: string][] }
  /** The last `numeric` columns hold numbers. */
  | { kind: "table"; head: string[]; rows: string[][]; numeric: number }
  | { kind: "boxes"; question: string; options: string[]; ticked: string[] }
  | { kind: "circled"; question: string; options: string[]; chosen: string };

export interface Page {
  title: string;
  blocks: Block[];
  stamp?: string;
}

export interface Draft {
  page: Page;
  /** More than a page will keep. */
  labels: (Label & { kind: string })[];
}
