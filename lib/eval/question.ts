/** A benchmark's question, whichever format it came in. */

export interface Question {
  id: string;
  /** A path, or a picture's bytes. A file of finished predictions may name none. */
  document?: string | Uint8Array;
  question: string;
  /** Any of them is right. */
  answers: string[];
  /** The benchmark's own rule. By default, the words must equal an answer's. */
  score?(prediction: string): number;
  pages?: number[];
  elements?: string[];
  language?: string;
  /** The benchmark's name for its kind. */
  kind?: string;
  /** For a judge: the passage that supports the answer. */
  support?: string;
  /** A prediction, and a judge's verdict on it, that the file already holds. */
  prediction?: string;
  verdict?: boolean;
}

export interface Benchmark {
  name: string;
  questions: Question[];
  /** Its documents are single pictures, which are shown as they are. */
  isPictures?: boolean;
  /** It has no rule of its own, so a judge's verdicts are its accuracy. */
  isJudged?: boolean;
  /** The predictions for the first questions, or all, as its own scorer reads them. */
  submission(predictions: string[]): string;
}
