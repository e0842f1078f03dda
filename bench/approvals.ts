/** The executor beside kubectl, and a manager at rest and under a flood. @module */
import { openLab } from "../scripts/lib/lab.ts";
import { spawn } from "../scripts/lib/process.ts";
import { requireTool } from "../scripts/lib/tools.ts";
import { MANAGERS } from "../src/cluster/approvals/kinds.ts";
import { inTurns, measure, report, shell, WORK } from "./kit.ts";

/** Logs the user `$name` in at `$manager`, and keeps the assertion in NAME.MANAGER. */
export const LOG_IN = `peppermill-request login $manager 2>&1 | while read -r word url _; do
    [ $word != Open ] || curl -fs --cacert config/request/ca.pem "$url&name=$name"
  done
  cp config/request/$manager.assertion $name.$manager`;

/** The assertion with a signature that does not hold. */
export const forge = (assertion: string): string => assertion.replace(/.{8}(?=.{8}$)/, "AAAAAAAA");

/** Both managers' files, and the logins of the two admins of the project shop in NAME.MANAGER. */
export const SET_UP = `curl -fs --cacert config/request/ca.pem $ISSUER/jwks > jwks
  peppermill-setup project create shop
  kubectl create token -n peppermill peppermill-worker-executor > account/token
  for manager in worker package; do
    peppermill-setup keyset $manager --issuer $ISSUER --audience peppermill-$manager --amr mfa \\
      --allow-missing-typ < jwks > next
    mv next config/$manager-manager-keyset.json
    for kind in crt key; do cp $LAB_CERTIFICATES/server.$kind config/$manager-manager.$kind; done
    for name in alice bob; do
      peppermill-setup binding grant shop user:$name $manager-admin
      ${LOG_IN}
    done
  done`;

/** A target in a namespace of its own, and the command file of an approved delivery to it. */
const approved = (name: string) =>
  `examples=$CHECKOUT/deploy/kubernetes/example-worker
  kubectl create namespace ${name}; kubectl apply -n ${name} -f $examples/billing.yaml
  sed s/apps/${name}/g $examples/approved.yaml | kubectl apply -f -
  cp alice.worker config/request/worker.assertion
  digest=$(peppermill-request worker issue shop worker:shop/${name} --plan ${name} \\
    --secret ${name}/billing-token --deployment billing | awk '/^digest/ { print $2 }')
  cp bob.worker config/request/worker.assertion
  peppermill-request worker approve shop ${name} --digest $digest
  peppermill-request worker command shop ${name} > command.json`;

export async function approvals(): Promise<void> {
  await using lab = await openLab();
  const inLab = (script: string) => shell(`${lab.enter}; ${script}`);
  const time = async (line: string) => (await measure(line, WORK, 1, lab.enter)).time;
  await inLab(SET_UP);
  await using manager = spawn(["bash", "-c", `${lab.enter}; exec peppermill-worker-manager`]);
  const [, url] = await manager.waitFor(/Listening on (\S+)\n/);

  const [first, again, kubectl] = await inTurns(
    async (round) => {
      await inLab(approved(`n${round}`));
      return time("peppermill-worker-executor < command.json");
    },
    () => time("peppermill-worker-executor < command.json"),
    () => time("kubectl get secret -n n0 billing-token"),
  );
  report("The executor's whole run, beside `kubectl get secret`", "ms", first, kubectl, {
    most: 3,
  });
  report("… a second run", "ms", again, kubectl);

  // A replayed decision takes the whole path, and no quota.
  const { planId, digest } = JSON.parse(await inLab("cat command.json"));
  const body = { operation: "decide", projectId: "shop", planId, digest, verdict: "approved" };
  Deno.writeTextFileSync(
    `${WORK}/post.lua`,
    `wrk.method = "POST"; wrk.body = '${JSON.stringify(body)}'`,
  );
  const valid = await inLab("cat bob.worker");
  const forged = forge(valid);

  async function rate(assertion: string, connections: number, path?: string): Promise<number> {
    const output = await shell(
      `${requireTool("wrk")} -t1 -c${connections} -d1s -s post.lua \\
        -H 'Authorization: Bearer ${assertion}' ${url}${path ?? MANAGERS.worker.route}`,
      WORK,
    );
    if (output.includes("Non-2xx") !== (assertion === forged)) throw new Error(output);
    return +/Requests\/sec: *(\S+)/.exec(output)![1];
  }
  const [probes, calls, refusals, alone, flooded] = await inTurns(
    () => rate(valid, 16, "/readyz"),
    () => rate(valid, 16),
    () => rate(forged, 16),
    () => rate(valid, 1),
    async () => (await Promise.all([rate(valid, 1), rate(forged, 16)]))[0],
  );
  report("A manager's replayed decisions, beside its `/readyz`", "/s", calls, probes);
  report("… forged assertions refused", "/s", refusals, probes);
  report("… one caller during that flood, beside alone", "/s", flooded, alone, { least: 0.5 });
}
