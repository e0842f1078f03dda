/** A fix has nothing in backticks but commands, which can be run as they stand and in their order. @module */

/** How many findings of one kind a run of `status` gives. */
export const MOST_NAMED = 10;

export function run(...commands: string[]): string {
  return `Run ${commands.map((command) => `\`${command}\``).join(", then ")}.`;
}

/** The first few findings of each kind. The last of them says if there are more. */
export function firstOfEach<F extends { code: string; message: string }>(findings: F[]): F[] {
  return [...Map.groupBy(findings, ({ code }) => code).values()].flatMap((kind) => {
    if (kind.length <= MOST_NAMED) return kind;
    const named = kind.slice(0, MOST_NAMED);
    const last = named[MOST_NAMED - 1];
    return named.with(-1, { ...last, message: `${last.message} There are more like it.` });
  });
}
