import assert from "node:assert/strict";
import { makeCertificates } from "../../../scripts/lib/certificates.ts";
import { unprivileged } from "../../../scripts/lib/process.ts";
import { findTool } from "../../../scripts/lib/tools.ts";
import {
  emptyCluster,
  readyCluster,
  startPostgres,
  statusesAt,
  withPostgres,
} from "../../kit/cluster.ts";
import { freePort, range, scratch, sh, spawn, testWith } from "../../kit/process.ts";
import { faultyProxy } from "../../kit/proxy.ts";

const test = withPostgres();

/** Issuing side by side, a rotation, a rollover and the GC, with a gate that follows it all. */
async function story(home) {
  await using gate = await home.gate();
  const issued = await Promise.all(range(6).map(() => home.issue()));
  await home.ok("key rotate");
  const { rolloverId, path } = await home.ok(`rollover start ${issued[0].credentialId}`);
  const [replaced, ...others] = issued;
  const successor = home.read(path);
  await home.ok(`rollover ack ${rolloverId}`, successor);
  await home.ok(`rollover complete ${rolloverId}`);
  await home.ok("gc acknowledgements");
  for (const _ of range(20)) {
    const [rolled, untouched] = await Promise.all([
      statusesAt(gate, { successor, replaced }),
      gate.statuses(...others),
    ]);
    assert.deepEqual(rolled, { successor: 200, replaced: 401 });
    assert.deepEqual(untouched, [200, 200, 200, 200, 200]);
  }
  assert.equal((await home.actions("--action credential.issue")).length, 7);
}

testWith(
  ["postgres", "openssl"],
  "any host but loopback needs TLS, with a certificate for its name",
  async () => {
    const cwd = await makeCertificates(scratch(), "IP:0.0.0.0,DNS:localhost");
    await using server = await startPostgres();
    // 0.0.0.0 reaches this machine's own listener, and is no loopback address.
    const hosts = ["0.0.0.0", "localhost", "127.0.0.1"].map((host) => `${host}:${server.port}`);
    const home = await emptyCluster(server, { hosts, place: (name) => `${hosts[0]}/${name}` });
    const refused = async (reason) =>
      assert.match(await home.fails("setup init", 4, "store_unavailable"), reason);
    await refused(/does not support SSL/);

    await sh(`install -m 600 -o $(stat -c %u ${server.folder}) server.* ${server.folder}/data`, {
      cwd,
    });
    await sh("sed -i 's/^host /hostssl /' data/pg_hba.conf", { cwd: server.folder });
    await server.server.stop("SIGINT");
    await server.start(["ssl=on"]);
    await refused(/could not be verified.*postgres-ca\.pem/);
    await home.sh(`cp ${await makeCertificates(scratch())}/ca.pem config/postgres-ca.pem`);
    await refused(/could not be verified/);
    await home.sh(`cp ${cwd}/ca.pem config/postgres-ca.pem`);
    await home.ok("setup init");
    await home.ok("init");
    await story(home);

    await home.sh("sed -i 's/@0.0.0.0/@127.0.0.1/; s/$/?sslmode=require/' config/owner.url");
    await refused(/could not be verified/);
    await home.sh("sed -i 's/@127.0.0.1/@localhost/' config/owner.url");
    await home.ok("setup init");
  },
);

test("everything works through a Unix socket", async (server) => {
  const hosts = [`${server.folder}/.s.PGSQL.${server.port}`];
  const place = (name) => `/${name}?host=${server.folder}&port=${server.port}`;
  await story(await readyCluster(server, { hosts, place }));
});

test(
  "everything works through PgBouncer in transaction mode, and leaves nothing in a session",
  async (server) => {
    const [folder, port] = [scratch(), freePort()];
    const as = unprivileged(findTool("pgbouncer"), folder);
    await server.sql("postgres", "CREATE ROLE pooler LOGIN SUPERUSER PASSWORD 'pooler'");
    Deno.writeTextFileSync(`${folder}/users`, '"pooler" "pooler"\n');
    Deno.writeTextFileSync(
      `${folder}/ini`,
      `[databases]\n* = host=127.0.0.1 port=${server.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1
listen_port = ${port}\nunix_socket_dir =\npool_mode = transaction\ndefault_pool_size = 2
auth_type = scram-sha-256\nauth_file = users\nauth_user = pooler\n`,
    );
    await using pooler = spawn([...as, findTool("pgbouncer"), "ini"], { cwd: folder });
    await pooler.waitFor(/process up/);
    const home = await readyCluster(server, { hosts: [`127.0.0.1:${port}`] });
    await story(home);

    assert.equal(await home.sql("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"), "0");
    const left =
      "SELECT count(*) FROM pg_settings WHERE source = 'session' AND name <> 'application_name'";
    assert.equal(
      await home.sh(`${server.program("psql")} -At "$(cat config/admin.url)" -c "${left}"`),
      "0\n",
    );
  },
  ["pgbouncer"],
);

test("a silent server, a held lock and a missing server each end in time", async (server) => {
  using proxy = faultyProxy(server.port);
  const home = await readyCluster(server, {
    hosts: [proxy.address],
    site: { postgres: { timeout: "1s" } },
  });
  {
    await using owner = home.connect("owner");
    await owner.begin(async (tx) => {
      await tx`LOCK turn IN EXCLUSIVE MODE`;
      await home.fails("credential issue --subject user:a", 4, "store_busy");
      await home.ok("credential list");
      await home.ok("audit list");
    });
  }
  proxy.sabotage = (bytes) =>
    void (/INSERT INTO audit/.test(new TextDecoder().decode(bytes)) && (proxy.mode = "silent"));
  assert.match(
    await home.fails("credential issue --subject user:a", 4, "commit_unknown"),
    /No writable/,
  );
  assert.match(await home.fails("key list", 4, "store_unavailable"), /TIMEOUT/);
  proxy.mode = "refuse";
  await home.fails("key list", 4, "store_unavailable");
});

test("a connection file must be private and name a host of the site, and no error shows its password", async (server) => {
  const home = await readyCluster(server);
  const cases = [
    [
      `admin:hunter2@${server.address}/${home.name}`,
      4,
      "store_unavailable",
      /authentication failed/,
    ],
    [`admin:hunter2@127.0.0.1:${freePort()}/d`, 4, "sandbox_refused", /`postgres.hosts`/],
    [`admin:hunter2/x@${server.address}/d`, 2, "invalid_input", /percent-encode/],
    [`admin:a@hunter2/x@${server.address}/d`, 2, "invalid_input", /percent-encode/],
    [`admin:hunter2%@${server.address}/d`, 2, "invalid_input", /starts no escape/],
    [`admin@${server.address}/d?password=hunter2`, 2, "invalid_input", /parameter/],
  ];
  const good = home.read("config/admin.url");
  for (const [url, status, code, message] of cases) {
    Deno.writeTextFileSync(home.path("config/admin.url"), `postgresql://${url}`);
    const said = await home.fails("key list", status, code);
    assert.ok(message.test(said) && !said.includes("hunter2"), said);
  }
  Deno.writeTextFileSync(home.path("config/admin.url"), `\ufeff${good.trim()}\r\n\r\n`);
  await home.ok("key list");
  await home.sh("chmod 644 config/admin.url");
  assert.match(await home.fails("key list", 4, "unsafe_file"), /chmod 600/);
});
