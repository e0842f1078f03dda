/** What the checks of `status` share. @module */
import { explain } from "../../platform/errors.ts";
import type { ImportTx } from "../import/ports.ts";
import type { Copies } from "../keys/key.ts";
import type { ReferenceTx } from "../keys/references.ts";
import type { RolloverHome, RolloverTx } from "../rollover/rollover.ts";
import { run } from "./wording.ts";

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
