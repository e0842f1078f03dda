/** A manager under a flood of forged assertions, while one user keeps calling. @module */
import { openLab } from "../../scripts/lib/lab.ts";
import { requireTool } from "../../scripts/lib/tools.ts";
import { MANAGERS } from "../../src/cluster/approvals/kinds.ts";
import { SECOND } from "../../src/platform/time.ts";
import { forge, LOG_IN, SET_UP } from "../approvals.ts";
import { serve, shell } from "../kit.ts";
import { HAMPERED, idleConnections } from "./faults.ts";
import { statusOf, Tally } from "./tally.ts";

/** Ends the manager's idle sessions, so that it must read its new password. */
const NEW_PASSWORD = `peppermill-setup password worker-manager
  psql "$(cat config/worker-manager.url)" -c "SELECT pg_terminate_backend(pid)
    FROM pg_stat_activity WHERE usename = current_user AND pid <> pg_backend_pid()"`;

export async function soakManager(minutes: number): Promise<Tally> {
  await using lab = await openLab();
  const inLab = (script: string) => shell(`${lab.enter}; ${script}`);
  await inLab(SET_UP);
  const start = `${lab.enter}; ${HAMPERED}`;
  await using manager = await serve(["bash", "-c", start, "peppermill-worker-manager"]);
  const url = manager.url + MANAGERS.worker.route;
  const caCerts = [await inLab("cat config/request/ca.pem")];
  const tally = new Tally();

  // Repeating one request is a replay, which takes the whole path and no quota.
  await inLab(`cp alice.worker config/request/worker.assertion
    peppermill-request worker issue shop worker:shop/soak --plan soak --secret soak/token`);
  const { digest } = JSON.parse(await inLab("peppermill-request worker show shop soak --json"));
  const decision = { operation: "decide", projectId: "shop", planId: "soak", verdict: "approved" };
  const body = JSON.stringify({ ...decision, digest });
  const call = (assertion: string, client: Deno.HttpClient) =>
    statusOf(url, {
      method: "POST",
      headers: { authorization: `Bearer ${assertion}` },
      body,
      client,
    });

  async function flood(assertion: string): Promise<void> {
    const output = await inLab(`echo 'wrk.method = "POST"' > post.lua
      ${requireTool("wrk")} -t1 -c16 -d60s --timeout 10s -s post.lua \\
        -H 'Authorization: Bearer ${assertion}' ${url}`);
    const [sent, refused] = [/(\d+) requests in/, /Non-2xx.*: (\d+)/].map((count) =>
      Number(count.exec(output)?.[1])
    );
    if (sent !== refused) throw new Error(`A forged assertion was admitted:\n${output}`);
    tally.requests += sent;
  }

  async function keepCalling(assertion: string): Promise<void> {
    using client = Deno.createHttpClient({ caCerts });
    for (const end = performance.now() + 60 * SECOND; performance.now() < end; tally.requests++) {
      tally.expect(await call(assertion, client), 200);
    }
  }

  for (let minute = 0; minute < minutes; minute++) {
    await inLab(`manager=worker name=bob; ${LOG_IN}`);
    const valid = await inLab("cat bob.worker");
    const recover = async () => {
      using client = Deno.createHttpClient({ caCerts });
      await tally.recover(() => call(valid, client));
    };
    await Promise.all([flood(forge(valid)), keepCalling(valid)]);
    await (await idleConnections(+new URL(url).port)())[Symbol.asyncDispose]();
    await recover();
    await inLab(NEW_PASSWORD);
    await recover();
    tally.memory.push(manager.memory());
  }
  return tally;
}
