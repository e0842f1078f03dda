import { ROOT } from "../../scripts/lib/task.ts";

/** A page's `sh` blocks, with its hidden `test:` lines, as one script. */
export function commandsOf(page) {
  const text = Deno.readTextFileSync(`${ROOT}/${page}`);
  const steps = text.matchAll(/^```sh\n(.*?)^```|^<!-- test: ([^\n]*) -->/gms);
  return Array.from(steps, ([, block, hidden]) => block ?? hidden).join("\n");
}
