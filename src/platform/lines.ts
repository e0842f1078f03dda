import { PeppermillError } from "./errors.ts";

export const LONGEST_LINE = 64 * 1024;

/** Consecutive lines, and the number of the first. */
export interface Lines {
  first: number;
  lines: string[];
}

/** Splits UTF-8 into lines as it arrives, dropping a byte-order mark. Any line ending will do. */
export function* readLines(pieces: Iterable<Uint8Array>): Generator<Lines> {
  const split = lineSplitter();
  for (const piece of pieces) yield* split(piece);
  yield* split();
}

/** As `readLines`, for a reader that has other work to do while it waits. */
export async function* streamLines(pieces: AsyncIterable<Uint8Array>): AsyncGenerator<Lines> {
  const split = lineSplitter();
  for await (const piece of pieces) yield* split(piece);
  yield* split();
}

/** Gives a function that yields the lines which a piece completes. No piece means the end. */
function lineSplitter(): (piece?: Uint8Array) => Generator<Lines> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  let [first, rest] = [1, ""];

  function decode(piece?: Uint8Array): string {
    try {
      return decoder.decode(piece, { stream: piece !== undefined });
    } catch {
      throw new PeppermillError(
        "invalid_input",
        `The input is not UTF-8, at or after line ${first}.`,
        'Save it as UTF-8: in a spreadsheet, as "CSV UTF-8".',
      );
    }
  }

  return function* (piece) {
    if (!piece) {
      rest = (rest + decode()).replace(/\r$/, "");
      if (rest) yield { first, lines: [rest] };
      return;
    }
    // A CR at the very end may be half of a CRLF, and waits for the next piece.
    const lines = (rest + decode(piece)).split(/\r\n|\n|\r(?!$)/);
    const long = lines.findIndex((line) => line.length - +line.endsWith("\r") > LONGEST_LINE);
    if (long >= 0) {
      const message = `Line ${first + long} is longer than ${LONGEST_LINE} characters.`;
      throw new PeppermillError("invalid_input", message);
    }
    rest = lines.pop()!;
    if (lines.length > 0) yield { first, lines };
    first += lines.length;
  };
}

/** `JSON.parse`, with an error that does not quote the line, which may hold a secret. */
export function parseJsonLine(text: string, line: number): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new PeppermillError(
      "invalid_input",
      `Line ${line} is not JSON.`,
      "Give one JSON object on each line. `jq -c '.[]'` turns a JSON array into that.",
    );
  }
}
