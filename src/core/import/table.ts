/** Reads CSV or JSON Lines, as people save them, into records with canonical field names. @module */
import { CsvError, parse } from "csv-parse/sync";
import { explain, PeppermillError } from "../../platform/errors.ts";
import { type Lines, LONGEST_LINE, parseJsonLine } from "../../platform/lines.ts";

/** A record, or why its line gives none. No problem quotes its line. */
export type Entry = { line: number; fields: unknown } | { line: number; problem: string };

const FIELDS: Record<string, string> = {
  subject: "subject",
  key: "key",
  sha256: "sha256",
  name: "name",
  scopes: "scopes",
  scope: "scopes",
  rate: "rate",
  expires: "expires",
  expiresat: "expires",
};

const MOST_COLUMNS = 256;
const DELIMITERS = [",", ";", "\t", "|"];
const CSV = { record_delimiter: "\n", trim: true, relax_quotes: true, relax_column_count: true };
const LONGEST_TITLE = 20;

/** A subject, and something as long as a token. Such a line is no title, and is never passed over. */
const looksLikeRow = (line: string): boolean =>
  /\b(user|api_app|mcp_client|agent|worker):/i.test(line) && /[^\s,;|]{20}/.test(line);

type Reader = (lines: Lines, last?: boolean) => Entry[];

/** Yields entries piece by piece. Columns named in `ignored` are left out. */
export async function* readTable(
  input: AsyncIterable<Lines>,
  ignored: string[],
): AsyncGenerator<Entry[]> {
  const skipped = new Set(ignored.map(simplify));
  let read: Reader | undefined;
  let titleLines = 0;
  for await (const { first, lines } of input) {
    let start = 0;
    for (; !read && start < lines.length; start++) {
      if (lines[start].trimStart().startsWith("{")) {
        read = jsonReader(skipped);
        break;
      }
      const header = readHeader(lines[start], first + start, skipped);
      if (header) read = csvReader(header, first + start + 1);
      else if (looksLikeRow(lines[start])) {
        throw new PeppermillError(
          "invalid_input",
          `Line ${first + start} looks like a row, and is neither JSON nor below a header.`,
          "Put a header such as `subject,key,scopes` above all rows.",
        );
      } else if (lines[start].trim() && ++titleLines > LONGEST_TITLE) throw noHeader();
    }
    if (read) yield read({ first: first + start, lines: lines.slice(start) });
  }
  if (!read) throw noHeader();
  yield read({ first: 0, lines: [] }, true);
}

function simplify(name: string): string {
  return name.toLowerCase().replace(/[\s_-]/g, "");
}

function fieldOf(name: string): string | undefined {
  return Object.hasOwn(FIELDS, simplify(name)) ? FIELDS[simplify(name)] : undefined;
}

function jsonReader(skipped: Set<string>): Reader {
  function read(text: string, line: number): Entry {
    const value = parseJsonLine(text, line);
    if (typeof value !== "object" || !value) return { line, fields: value };
    const named = Object.entries(value).filter(([name]) => !skipped.has(simplify(name)));
    const fields = Object.fromEntries(named.map(([name, cell]) => [fieldOf(name) ?? name, cell]));
    if (Object.keys(fields).length === named.length) return { line, fields };
    return { line, problem: `Line ${line} gives one field under two names.` };
  }
  return ({ first, lines }) =>
    lines.flatMap((text, i) => {
      try {
        return text.trim() ? read(text, first + i) : [];
      } catch (error) {
        return { line: first + i, problem: explain(error).message };
      }
    });
}

interface Header {
  delimiter: string;
  columns: Columns;
}

/** Undefined unless some delimiter gives the line a column for the subject and one for the token. */
function readHeader(text: string, line: number, skipped: Set<string>): Header | undefined {
  for (const delimiter of DELIMITERS) {
    const [names = []] = parse(text, { ...CSV, delimiter, skip_records_with_error: true });
    const columns = names.map((name) => skipped.has(simplify(name)) ? null : fieldOf(name));
    const hasToken = columns.includes("key") || columns.includes("sha256");
    if (!hasToken || !columns.includes("subject")) continue;
    checkColumns(names, columns, line);
    return { delimiter, columns };
  }
}

function csvReader({ delimiter, columns }: Header, firstRow: number): Reader {
  // A quoted cell can run over several lines, and so into the next piece.
  let pending: Lines = { first: firstRow, lines: [] };
  /** The line of the latest row, if that has fewer cells than the header. */
  let shortLine: number | undefined;
  return ({ lines: more }, last) => {
    const { first } = pending;
    const lines = [...pending.lines, ...more];
    const entries: Entry[] = [];
    let done = 0;
    try {
      parse(lines.join("\n"), {
        ...CSV,
        delimiter,
        on_record(cells, context) {
          if (cells.some(Boolean)) {
            entries.push(entryOf(cells, columns, first + done));
            shortLine = columns.slice(cells.length).some(Boolean) ? first + done : undefined;
          }
          done = context.lines;
          return null;
        },
      });
      done = lines.length;
    } catch (error) {
      const open = error instanceof CsvError && error.code === "CSV_QUOTE_NOT_CLOSED";
      if (!open || last || lines.slice(done).join().length > LONGEST_LINE) {
        const message = `Line ${first + done} has a quote that is misplaced or never closed.`;
        throw new PeppermillError("invalid_input", message, "Nothing was imported.");
      }
    }
    pending = { first: first + done, lines: lines.slice(done) };
    // Half a token, with no scopes and no expiry, must not become a credential.
    if (last && shortLine) {
      const problem = `Line ${shortLine} lacks its last cells: the file may be cut off.`;
      entries.push({ line: shortLine, problem });
    }
    return entries;
  };
}

/** For each column: its field, null if it is ignored, or undefined if it has no known name. */
type Columns = (string | null | undefined)[];

/** An unknown column may say that a token is revoked, so it is never passed over silently. */
function checkColumns(names: string[], columns: Columns, line: number): void {
  if (names.length > MOST_COLUMNS) {
    throw new PeppermillError("invalid_input", `Line ${line} has over ${MOST_COLUMNS} columns.`);
  }
  const unknown = names.find((name, i) => name && columns[i] === undefined);
  if (unknown) {
    throw new PeppermillError(
      "invalid_input",
      `Line ${line}: the column "${unknown.slice(0, 40)}" is unknown.`,
      `The columns are ${[...new Set(Object.values(FIELDS))].join(", ")}. ` +
        "Rename it, or if it does not matter add `--ignore NAME`.",
    );
  }
  const twice = columns.find((field, i) => field && columns.indexOf(field) < i);
  if (twice) throw new PeppermillError("invalid_input", `Line ${line} has two ${twice} columns.`);
}

function entryOf(cells: string[], columns: Columns, line: number): Entry {
  const fields: Record<string, string> = {};
  for (const [i, cell] of cells.entries()) {
    const [field, text] = [columns[i], cell.trim()];
    if (field && text) fields[field] = text;
    if (field === undefined && text) {
      return { line, problem: `Line ${line} has a value in column ${i + 1}, which has no header.` };
    }
  }
  return { line, fields };
}

function noHeader(): PeppermillError {
  return new PeppermillError(
    "invalid_input",
    "The input is neither JSON Lines nor CSV with the columns subject and key (or sha256).",
    "Begin it with a header such as `subject,key,scopes`. `jq -c '.[]'` converts a JSON array.",
  );
}
