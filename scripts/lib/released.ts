/** The released formats, for the tests and benchmarks that upgrade from them. @module */
import { ROOT } from "./task.ts";

/** The commit that released each format. */
export const RELEASED: Record<number, string> = { 1: "ea13686" };

/** Unpacks that commit's source into a folder, and gives the folder. */
export function checkOut(format: number, folder: string): string {
  const line = `git archive ${RELEASED[format]} cli src deno.json deno.lock | tar -xC "$0"`;
  const args = ["-o", "pipefail", "-c", line, folder];
  if (new Deno.Command("bash", { args, cwd: ROOT }).outputSync().success) return folder;
  throw new Error(`The checkout lacks the released commit ${RELEASED[format]}. Fetch all history.`);
}
