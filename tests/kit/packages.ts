// A real registry, and a server in front of it that adds what it lacks and what can go wrong.
import { REGISTRY_LOGIN, startRegistry } from "../../scripts/lib/registry.ts";
import { certificates } from "./approvals.ts";
import { scratch } from "./process.ts";

export const BASIC = `Basic ${btoa(`${REGISTRY_LOGIN.username}:${REGISTRY_LOGIN.password}`)}`;

let started;
Deno.test.afterAll(async () => await (await started)?.stop());
export const registry = () =>
  started ??= certificates().then((folder) => startRegistry(scratch(), folder));

/** `front.handle(request, pass)` may answer in the registry's place. `pass()` asks the registry. */
export async function frontOf({ host }) {
  const [ca, cert, key] = await Promise.all(
    ["ca.pem", "server.crt", "server.key"].map(async (name) =>
      Deno.readTextFile(`${await certificates()}/${name}`)
    ),
  );
  const client = Deno.createHttpClient({ caCerts: [ca] });
  const stop = new AbortController();
  const front = { handle: (_, pass) => pass(), seen: [], [Symbol.dispose]: () => stop.abort() };
  const server = Deno.serve({
    hostname: "127.0.0.1",
    port: 0,
    cert,
    key,
    signal: stop.signal,
    onListen() {},
  }, async (request) => {
    const { pathname, search } = new URL(request.url);
    const { method } = request;
    front.seen.push({
      method,
      path: pathname + search,
      authorization: request.headers.get("authorization"),
    });
    const body = method === "PUT" ? await request.bytes() : undefined;
    const headers = {
      ...Object.fromEntries(request.headers),
      authorization: BASIC,
      "x-forwarded-host": front.host,
      "x-forwarded-proto": "https",
    };
    const pass = (path = pathname + search) =>
      fetch(`https://${host}${path}`, { client, method, headers, body });
    return await front.handle(request, pass) ?? pass();
  });
  return Object.assign(front, { host: `127.0.0.1:${server.addr.port}` });
}

/** Makes a home a publisher, acme, that it trusts, with a login for each host. */
export async function publisher(home, hosts) {
  home.programs = { ...home.programs, package: "peppermill-package" };
  const logins = JSON.stringify(Object.fromEntries(hosts.map((host) => [host, REGISTRY_LOGIN])));
  await home.sh(
    `umask 077; mkdir -p config; cp ${await certificates()}/ca.pem config/registry-ca.pem; echo '${logins}' > config/registries.json`,
  );
  const key = await home.ok("package keygen acme");
  return Object.assign(home, {
    trust(changes) {
      Deno.writeTextFileSync(
        home.path("config/publishers.json"),
        JSON.stringify({ keys: [{ ...key, ...changes }] }),
      );
      return home;
    },
    /** Publishes a release whose file `index.js` holds its version, and gives its lock as text. */
    async release(version, repository, name = "greeter") {
      await home.sh(
        `mkdir -p packages/src/bin; cd packages/src; printf ${version} > index.js; echo 'echo hi' > 'bin/é run'; chmod +x bin/*`,
      );
      const { path } = await home.ok(
        `package pack packages/src --name ${name} --release ${version} --publisher acme`,
      );
      return JSON.stringify(await home.ok(`package push ${path} ${repository}`));
    },
  }).trust();
}
