/** The first and the last line of an export. `transfer.ts` has what lies between. @module */

export function exportHeader(format: number): string {
  return JSON.stringify({ peppermill: "export", format });
}

/** In format 1 it has only `rows`. */
export interface ExportTrailer {
  rows: number;
  /** Names the export that shut the edge home. */
  move: string;
  /** The time that the home had witnessed. */
  witness: string;
  /** Of all the lines before this one, and then of the last two fields with a space between them. */
  sha256: string;
}
