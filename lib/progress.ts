/** How long calls tell of their progress, and are stopped. */

export type Progress =
  | { note: string }
  | {
      task: string;
      done: number;
      total: number;
      /** The latest figures, in a few words. */
      detail?: string;
    };

export interface Reporting {
  signal?: AbortSignal;
  onProgress?: (progress: Progress) => void;
}

export function percent(share: number): string {
  return `${(100 * share).toFixed(1)}%`;
}
