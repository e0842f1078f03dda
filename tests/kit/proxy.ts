// A TCP proxy on loopback that injects faults between an executable and a real server.

/**
 * `proxy.sabotage(bytes)` sees what a client sends. It may answer "request", to cut the connection
 * before those bytes arrive, or "reply", to cut it in the place of the server's answer to them.
 */
export function faultyProxy(port) {
  const listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  const open = new Set();
  const proxy = {
    address: `127.0.0.1:${listener.addr.port}`,
    sabotage() {},
    /** `refuse` closes each connection, and `silent` leaves it open and passes nothing on. */
    mode: "pass",
    /** How many connections clients have opened. */
    attempts: 0,
    cutAll() {
      for (const cut of open) cut();
    },
    [Symbol.dispose]() {
      listener.close();
      proxy.cutAll();
    },
  };

  async function relay(client) {
    proxy.attempts++;
    if (proxy.mode === "refuse") return client.close();
    const server = await Deno.connect({ hostname: "127.0.0.1", port });
    for (const side of [client, server]) side.setNoDelay();
    const cut = () => open.delete(cut) && [client, server].forEach((side) => side.close());
    open.add(cut);
    let fault;
    async function pump(from, to) {
      const buffer = new Uint8Array(1 << 16);
      for (let size; (size = await from.read(buffer)) !== null;) {
        if (proxy.mode === "silent") continue;
        if (from === client) fault ??= proxy.sabotage(buffer.subarray(0, size));
        if (fault === "request") return;
        // The server finishes all that it was sent, and then sees the end.
        if (fault && from === server) continue;
        for (let done = 0; done < size;) done += await to.write(buffer.subarray(done, size));
        if (fault) await server.closeWrite();
      }
    }
    await Promise.race([pump(client, server), pump(server, client)].map((p) => p.catch(() => {})));
    cut();
  }

  (async () => {
    for await (const client of listener) relay(client).catch(() => client.close());
  })().catch(() => {});
  return proxy;
}
