/** What a till prints, apart from how it looks. Places are in characters from the left. */

export interface Cell {
  text: string;
  at: number;
  /** Left by default. */
  align?: "center" | "right";
}

export interface Line {
  cells: Cell[];
  /** In bold, and larger. */
  loud?: boolean;
  /** Drawn across the line, instead of text. */
  mark?: "rule" | "barcode";
}

export interface Till {
  width: number;
  lines: Line[];
}
