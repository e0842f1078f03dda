/**
 * Keeps a manager accepting. When `accept` fails once, as it does for want of file descriptors,
 * Deno's `node:net` stops for good and reports nothing. Only an attempt to connect reveals that.
 * @module
 */
import type { AddressInfo, Server } from "node:net";
import type { Address } from "../../../platform/address.ts";
import { cannotAccept } from "../../../platform/lifetime.ts";
import type { Report } from "../../../platform/log.ts";
import { SECOND } from "../../../platform/time.ts";

/**
 * After a second with no new connection it makes one itself, and listens anew if that is not taken.
 * It starts with the first connection, which shows that the server reports them.
 */
export function keepAccepting(server: Server, { host }: Address, report: Report): Disposable {
  const { port } = server.address() as AddressInfo;
  let quietSeconds = 0;
  let timer: ReturnType<typeof setInterval> | undefined;
  for (const event of ["connection", "drop"]) server.on(event, () => quietSeconds = 0);
  server.on("error", (error) => report("accept", cannotAccept(error.message)));

  function everySecond(): void {
    if (++quietSeconds === 1) return;
    if (quietSeconds === 2) {
      Deno.connect({ hostname: host, port }).then((probe) => probe.close(), (error) => {
        // A site that leaves the choice of port to the system grants no access to that port.
        if (error instanceof Deno.errors.NotCapable) clearInterval(timer);
      });
      return;
    }
    report("accept", cannotAccept("the listener has stopped"));
    quietSeconds = 1;
    server.close().listen(port, host);
  }

  const start = () => timer = setInterval(everySecond, SECOND);
  server.once("connection", start);
  return {
    [Symbol.dispose]() {
      server.off("connection", start);
      clearInterval(timer);
    },
  };
}
