/** A fix has nothing in backticks but commands, which can be run as they stand and in their order. @module */
import type { Finding } from "./finding.ts";

/** How many findings of one kind a run of `status` gives. */
export const MOST_NAMED = 10;

export function run(...commands: string[]): string {
  return `Run ${commands.map((command) => `\`${command}\``).join(", then ")}.`;
}

/** The first few findings of each kind. The last of them says if there are more. */
export function firstOfEach(findings: Finding[]): Finding[] {
  return [...Map.groupBy(findings, ({ code }) => code).values()].flatMap((kind) => {
    const [named, last] = [kind.slice(0, MOST_NAMED), kind[MOST_NAMED - 1]];
    if (kind.length <= MOST_NAMED) return named;
    return named.with(-1, { ...last, message: `${last.message} There are more like it.` });
  });
}
