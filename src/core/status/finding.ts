/** What the checks of `status` share. @module */
import { explain } from "../../platform/errors.ts";
import type { ImportTx } from "../import/ports.ts";
import type { Copies } from "../keys/key.ts";
import type { ReferenceTx } from "../keys/references.ts";
import type { RolloverHome, RolloverTx } from "../rollover/rollover.ts";

/** `critical`: tokens fail now. `warning`: they will, or one more fault would do it. */
export const LEVELS = ["critical", "warning", "note"] as const;

export interface Finding {
  level: typeof LEVELS[number];
  code: string;
  message: string;
  fix: string | null;
}

export type StatusTx = RolloverTx & ReferenceTx & ImportTx;

export type StatusHome = RolloverHome<StatusTx> & Copies;

export type Check = () => Iterable<Finding> | AsyncIterable<Finding> | Promise<Finding[]>;

export const MOST_COUNTED = 1000;

export function finding(
  level: Finding["level"],
  code: string,
  message: string,
  command: string,
): Finding {
  return { level, code, message, fix: run(command) };
}

export function fromError(level: Finding["level"], error: unknown): Finding {
  const { code, message, hint } = explain(error);
  return { level, code, message, fix: hint };
}

export function many(count: number): string {
  return count < MOST_COUNTED ? `${count}` : `${MOST_COUNTED} or more`;
}

/** How many findings of one kind a run of `status` gives. */
export const MOST_NAMED = 10;

/** A fix has nothing in backticks but commands, which can be run as they stand and in their order. */
export function run(...commands: string[]): string {
  return `Run ${commands.map((command) => `\`${command}\``).join(", then ")}.`;
}

/** The first few findings of each kind. The last of them says if there are more. */
export function firstOfEach(findings: Finding[]): Finding[] {
  return [...Map.groupBy(findings, ({ code }) => code).values()].flatMap((kind) => {
    if (kind.length <= MOST_NAMED) return kind;
    const named = kind.slice(0, MOST_NAMED);
    const last = named[MOST_NAMED - 1];
    return named.with(-1, { ...last, message: `${last.message} There are more like it.` });
  });
}
