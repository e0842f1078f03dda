/** Standard input and output. Results go to stdout, and everything else to stderr. @module */
import { EXIT_STATUS, PeppermillError } from "../../platform/errors.ts";
import { redact } from "../../platform/fields.ts";
import { readPieces, writeAll } from "../../platform/files.ts";
import { readAll, readPublic, required } from "../../platform/input.ts";
import type { Page } from "../../platform/page.ts";

type Stream = typeof Deno.stdout;

const LARGEST_TOKEN_INPUT = 4096;

export function write(stream: Stream, text: string): void {
  writeAll(stream, new TextEncoder().encode(text));
}

export function usesColour(stream: Stream): boolean {
  return stream.isTerminal() && !Deno.noColor;
}

/** Reads one token from stdin, without the white space around it. */
export function readToken(): string {
  const interactive = Deno.stdin.isTerminal();
  if (interactive) write(Deno.stderr, "Token: ");
  const decoder = new TextDecoder();
  let text = "";
  for (const piece of readPieces(Deno.stdin)) {
    text += decoder.decode(piece, { stream: true });
    if (text.length > LARGEST_TOKEN_INPUT) {
      throw new PeppermillError(
        "invalid_input",
        `Standard input is too long to be a token: over ${LARGEST_TOKEN_INPUT} characters.`,
      );
    }
    if (interactive) break;
  }
  if (text.trim()) return text.trim();
  throw new PeppermillError("invalid_input", "There is no token on standard input.", "Pipe it in.");
}

/** All of a file, or without a path of stdin. */
export async function readInput(most: number, what: string, path?: string): Promise<Uint8Array> {
  if (path) return required(path, (path) => readPublic(path, most));
  if (!Deno.stdin.isTerminal()) return await readAll(Deno.stdin.readable, most, what);
  throw new PeppermillError("invalid_input", `${what} belongs on standard input.`);
}

export function printError(error: PeppermillError, json: boolean): void {
  write(Deno.stderr, `${errorText(error, json)}\n`);
}

export function errorText({ code, message, hint }: PeppermillError, json: boolean): string {
  const label = usesColour(Deno.stderr) ? "\x1b[1;31merror\x1b[0m" : "error";
  const text = json
    ? JSON.stringify({ error: { code, message, hint } })
    : `${label}: ${printable(message)}${hint ? `\nhint: ${printable(hint)}` : ""}`;
  return redact(text);
}

/** Makes what was written to stdout durable, if that is a file. */
export async function syncStdout(): Promise<void> {
  // Loaded here, because it would slow the start of every command.
  const { fstatSync, fsyncSync } = await import("node:fs");
  if (fstatSync(1).isFile()) fsyncSync(1);
}

let pendingWarning: string | undefined;

/** Sets, or takes back, what the caller is told beside this command's result. */
export function setWarning(warning: string | undefined): void {
  pendingWarning = warning;
}

/** Prints results for people, or as JSON. */
export class Output {
  constructor(readonly json: boolean) {}

  /** One result, with an optional `hint` that says what to do next. */
  record(result: object, hint?: string | false | null): void {
    const fields = Object.entries(result).filter(([, value]) => value !== undefined);
    try {
      if (this.json) {
        return this.lines([{ ...result, hint: hint || undefined, warning: pendingWarning }]);
      }
      this.text(align(fields.map(([name, value]) => [heading(name), cell(value)])));
    } catch (error) {
      if (!("mutationId" in result)) throw error;
      throw new PeppermillError(
        "io_error",
        `The change was made, and its result could not be printed: ${(error as Error).message}.`,
        `To see it, run the command again with \`--mutation ${result.mutationId}\`.`,
      );
    }
    if (hint) this.note(`\n${hint}`);
  }

  /** Prints the warning, if there is one, where no result can carry it. */
  warn(): void {
    if (pendingWarning) write(Deno.stderr, `warning: ${printable(pendingWarning)}\n`);
    pendingWarning = undefined;
  }

  /** `result` as JSON, or else the named columns of its rows. */
  table<Row>(result: object, rows: Row[], columns: (keyof Row & string)[]): void {
    if (this.json) return this.lines([result]);
    if (rows.length === 0) return this.note("None.");
    const header = columns.map((name) => heading(name).toUpperCase());
    this.text(align([header, ...rows.map((row) => columns.map((name) => cell(row[name])))]));
  }

  /** The outcome of a page. Its worst failure gives the exit status. */
  page<Row>(
    name: string,
    page: Page<Row> & { more?: boolean },
    columns: (keyof Row & string)[],
    extra?: object,
  ): void {
    const { done, failed, more } = page;
    this.table({ [name]: done, ...extra, failed, more, warning: pendingWarning }, done, columns);
    for (const { id, code, message, hint } of failed) {
      if (!this.json) printError(new PeppermillError(code, `${id}: ${message}`, hint), false);
      Deno.exitCode = Math.max(Deno.exitCode, EXIT_STATUS[code]);
    }
    if (more) this.note("More remain. Run it again for the next page.");
  }

  /** JSON Lines. */
  lines(results: object[]): void {
    write(Deno.stdout, results.map((result) => `${JSON.stringify(result)}\n`).join(""));
  }

  text(text: string): void {
    write(Deno.stdout, `${printable(text)}\n`);
  }

  /** A remark for people only. */
  note(text: string): void {
    if (!this.json) write(Deno.stderr, `${printable(text)}\n`);
  }
}

function heading(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
}

function cell(value: unknown): string {
  if (Array.isArray(value)) return value.map(cell).join(" ") || "-";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (value === null || value === undefined) return "-";
  return typeof value === "object" ? JSON.stringify(value) : `${value}`;
}

function align(rows: string[][]): string {
  const widths = rows[0].map((_, i) =>
    rows.reduce((most, row) => Math.max(most, row[i].length), 0)
  );
  return rows.map((row) => row.map((text, i) => text.padEnd(widths[i])).join("  ").trimEnd()).join(
    "\n",
  );
}

/** Keeps outside text from steering the terminal. */
export function printable(text: string): string {
  return text.replace(/(?!\n)[\p{Cc}\p{Bidi_Control}]/gu, "\ufffd");
}
