/**
 * Keeps a gate's memory flat. Gates run without incremental marking, which would double their heap.
 * V8 then minds its limit only when code allocates in the old space, as a warm gate may not for minutes.
 * @module
 */
import { SECOND } from "../../platform/time.ts";

/** From `--expose-gc`. */
declare const gc: () => void;

/** The heap is collected once it has grown by a third and by this many bytes. */
const SLACK = 4 << 20;

export function collectGarbage(): Disposable {
  let limit = 0;
  function look(): void {
    if (Deno.memoryUsage().heapUsed < limit) return;
    gc();
    limit = Deno.memoryUsage().heapUsed * 4 / 3 + SLACK;
  }
  look();
  const timer = setInterval(look, SECOND);
  return { [Symbol.dispose]: () => clearInterval(timer) };
}
