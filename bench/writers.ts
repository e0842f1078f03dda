/** 16 writers that each commit one credential at a time, beside pgbench with their statements. @module */
import type { Postgres } from "../scripts/lib/postgres.ts";
import { capture } from "../scripts/lib/task.ts";
import type { Send } from "../src/cluster/postgres/connection.ts";
import { Database } from "../src/cluster/postgres/database.ts";
import { postgresStore } from "../src/cluster/postgres/store.ts";
import { issueCredentials, type Shown } from "../src/core/credentials/issue.ts";
import { keyFolder } from "../src/core/files/key_folder.ts";
import { corePorts } from "../src/core/sql/ports.ts";
import type { Value } from "../src/core/sql/query.ts";
import { newId, randomText } from "../src/platform/ids.ts";
import type { Site } from "../src/site/site.ts";
import { clusterHome, siteOf, startCluster } from "./cluster.ts";
import { median, report } from "./kit.ts";
import { callsPerSecond } from "./rate.ts";

const [WRITERS, SECONDS, ROUNDS] = [16, 3, 3];

/** Also keeps the statements that it sends, with their values written in. */
class Recorded extends Database {
  statements?: string[];

  override session<T>(work: (send: Send) => Promise<T>): Promise<T> {
    const literal = (value: Value) => Array.isArray(value) ? `'{${value}}'::text[]` : `'${value}'`;
    return super.session((send) =>
      work((text, values) => {
        this.statements?.push(text.replace(/\$(\d+)/g, (_, n) => literal(values![n - 1])));
        return send(text, values);
      })
    );
  }
}

export async function writers(): Promise<void> {
  await using postgres = await startCluster();
  const site = siteOf(postgres, await clusterHome(postgres, "writers"));
  await using database = new Recorded(site, "admin", {
    connections: WRITERS,
  });
  const home = {
    store: postgresStore(database, corePorts),
    keyring: keyFolder(site.folders.keyring),
  };
  const issue = async (subject: string, mutation?: string) =>
    (await issueCredentials(home, [{
      caller: { actor: "bench", mutation },
      request: { subject, scopes: ["read"] },
    }]))[0];
  for (let writer = 0; writer < WRITERS; writer++) await issue(`user:w${writer}`);

  const kinds = {
    "a subject of its own": (writer: number) => issue(`user:w${writer}`),
    "new subjects and mutation IDs": () => issue(`user:s${randomText(18)}`, `m${randomText(18)}`),
    // pgbench's stay random, so this one is for scale: ours all meet on one page of each index.
    "the same in rising order": () => issue(`user:${newId()}`, newId()),
  };
  for (const [kind, call] of Object.entries(kinds)) {
    database.statements = [];
    const sample = await call(0);
    const script = `${site.folders.config}/../pgbench.sql`;
    Deno.writeTextFileSync(script, scriptOf(database.statements, sample));
    database.statements = undefined;

    const [ours, theirs]: number[][] = [[], []];
    for (let round = 0; round < ROUNDS; round++) {
      // A failure that reached a caller would end the benchmark.
      ours.push(
        await callsPerSecond(async (_, writer) => void await call(writer), WRITERS, SECONDS),
      );
      theirs.push(await pgbench(postgres, site, script));
    }
    report(
      `${WRITERS} writers, each with ${kind}, beside pgbench`,
      "/s",
      median(ours),
      median(theirs),
      kind.includes("order") ? undefined : { least: 0.5 },
    );
  }
}

/** With variables in the place of the sample's IDs. */
function scriptOf(statements: string[], { subject, credentialId, mutationId }: Shown): string {
  const body = statements.map((statement) => `${statement.replaceAll(";", "\\;")};`).join("\n")
    .replaceAll(subject, subject === "user:w0" ? "user:w:client_id" : "user:s:n")
    .replaceAll(credentialId, "c:n").replaceAll(mutationId, "m:n");
  return `\\set n random(1, 1000000000000000000)\n${body}\n`;
}

async function pgbench(postgres: Postgres, site: Site, script: string): Promise<number> {
  const url = new URL(Deno.readTextFileSync(`${site.folders.config}/admin.url`));
  const env = { PGPASSWORD: url.password };
  url.password = "";
  const options = ["-n", `-c${WRITERS}`, `-T${SECONDS}`, "--max-tries=100", "-f", script, url.href];
  return +/tps = ([\d.]+)/.exec(await capture(postgres.program("pgbench"), options, { env }))![1];
}
