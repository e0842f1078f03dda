/** Every service that the guides use, around one ready home. @module */
import { quote } from "../../src/core/shell.ts";
import { buildScripts } from "./bundle.ts";
import { Kubernetes } from "./kubernetes.ts";
import { Postgres } from "./postgres.ts";
import { freePort, spawn } from "./process.ts";
import { parseSite } from "./site.ts";
import { capture, ROOT } from "./task.ts";
import { findTool, installLine, KUBERNETES, requireTool } from "./tools.ts";

export interface Lab extends AsyncDisposable {
  /** A shell line that goes to the home, with every program on PATH. */
  enter: string;
  gate: string;
  services: string[];
}

export async function openLab(): Promise<Lab> {
  await using stack = new AsyncDisposableStack();
  const lab = Deno.makeTempDirSync({ prefix: "peppermill-lab-" });
  stack.defer(() => Deno.removeSync(lab, { recursive: true }));
  // PostgreSQL may run as another user, and must reach its folder.
  Deno.chmodSync(lab, 0o711);
  const folder = () => Deno.makeTempDirSync({ dir: lab });
  const [bin, home, gate] = [`${lab}/bin`, `${lab}/home`, `127.0.0.1:${freePort()}`];
  const run = (program: string, ...args: string[]) =>
    capture(`${bin}/${program}`, args, { cwd: home });

  const postgres = stack.use(await Postgres.create(folder()));
  await postgres.furnish(home, "peppermill");
  const lacking = KUBERNETES.filter((tool) => !findTool(tool));
  for (const tool of lacking) console.error(`There is no Kubernetes without: ${installLine(tool)}`);
  const kubernetes = lacking.length > 0 ? undefined : stack.use(await Kubernetes.create(folder()));
  const servers = kubernetes?.servers.map(({ address }) => address);

  const site = parseSite({
    gate: { listen: gate },
    postgres: { hosts: [postgres.address] },
    kubernetes: servers && { name: "lab", servers, account: "account" },
  });
  buildScripts(bin, site, quote(Deno.execPath()));
  Deno.symlinkSync(postgres.program("psql"), `${bin}/psql`);
  await run("peppermill-setup", "init");
  await run("peppermill-admin", "init");
  await stack.use(spawn([`${bin}/peppermill-cluster-gate`], { cwd: home })).waitFor(/Listening on/);
  if (kubernetes) {
    Deno.symlinkSync(requireTool("kubectl"), `${bin}/kubectl`);
    await kubernetes.kubectl("apply", "-f", `${ROOT}/deploy/kubernetes/deliver/rbac.yaml`);
    await kubernetes.mountAccount("peppermill-stages", "peppermill-deliver", `${home}/account`);
  }

  const variables = {
    PATH: `${quote(bin)}:"$PATH"`,
    CHECKOUT: quote(ROOT),
    ...kubernetes &&
      { KUBECONFIG: quote(`${kubernetes.folder}/kubeconfig`), KUBECACHEDIR: quote(folder()) },
  };
  Deno.writeTextFileSync(
    `${lab}/enter`,
    `cd ${quote(home)}\n${
      Object.entries(variables).map((pair) => `export ${pair.join("=")}\n`).join("")
    }`,
  );
  const owned = stack.move();
  return {
    enter: `source ${quote(`${lab}/enter`)}`,
    gate,
    services: [
      `a gate on ${gate}`,
      `PostgreSQL on ${postgres.address}`,
      ...servers ? [`Kubernetes on ${servers}`] : [],
    ],
    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
}
