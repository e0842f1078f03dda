/** Every service that the guides use, around one ready home. @module */
import { MANAGER_KINDS } from "../../src/cluster/approvals/kinds.ts";
import { quote } from "../../src/platform/shell.ts";
import { parseSite } from "../../src/site/schema.ts";
import { makeCertificates } from "./certificates.ts";
import { startProvider } from "./identity.ts";
import { Kubernetes } from "./kubernetes.ts";
import { Postgres } from "./postgres.ts";
import { freePort, spawn } from "./process.ts";
import { REGISTRY_LOGIN, startRegistry } from "./registry.ts";
import { buildScripts } from "./scripts.ts";
import { capture, ROOT } from "./task.ts";
import { findTool, installLine, KUBERNETES, type Tool } from "./tools.ts";
import { startVault } from "./vault.ts";

export const LAB_TOOLS: Tool[] = [
  "postgres",
  "openssl",
  ...KUBERNETES,
  "docker-registry",
  "oras",
  "vault",
];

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
  const address = () => `127.0.0.1:${freePort()}`;
  const [bin, home, gate] = [`${lab}/bin`, `${lab}/home`, address()];

  function start<T extends AsyncDisposable>(
    tools: Tool[],
    service: () => Promise<T>,
  ): Promise<T> | undefined {
    const lacking = tools.filter((tool) => !findTool(tool));
    for (const tool of lacking) console.error(`The lab lacks ${tool}: ${installLine(tool)}`);
    return lacking.length > 0 ? undefined : service().then((started) => stack.use(started));
  }
  const certificates = await makeCertificates(folder());
  const starting = [
    start([], () => Postgres.create(folder()))!,
    start([], () => startProvider(certificates))!,
    start(KUBERNETES, () => Kubernetes.create(folder())),
    start(["docker-registry"], () => startRegistry(folder(), certificates)),
    start(["vault"], () => startVault(folder())),
  ] as const;
  await Promise.allSettled(starting);
  const [postgres, provider, kubernetes, registry, vault] = await Promise.all(starting);

  const servers = kubernetes?.servers.map(({ address }) => address);
  const manager = (name: string) => ({
    listen: address(),
    login: { issuer: provider.issuer, clientId: `peppermill-${name}` },
  });
  const site = parseSite({
    gate: { listen: gate },
    postgres: { hosts: [postgres.address] },
    kubernetes: servers && { name: "lab", servers, account: "account" },
    managers: Object.fromEntries(MANAGER_KINDS.map((name) => [name, manager(name)])),
    registries: registry && { [registry.host]: {} },
    outputs: vault && { adapter: "vault", hosts: [vault.address] },
  });
  buildScripts(bin, site, quote(Deno.execPath()));
  const programs = {
    psql: postgres.program("psql"),
    kubectl: findTool("kubectl"),
    oras: findTool("oras"),
    deno: Deno.execPath(),
  };
  for (const [name, path] of Object.entries(programs)) {
    if (path) Deno.symlinkSync(path, `${bin}/${name}`);
  }

  const variables = {
    CHECKOUT: ROOT,
    ISSUER: provider.issuer,
    LAB_CERTIFICATES: certificates,
    REGISTRY: registry?.host,
    VAULT: vault?.address,
    KUBECONFIG: kubernetes && `${kubernetes.folder}/kubeconfig`,
    KUBECACHEDIR: folder(),
  };
  const exports = Object.entries(variables).flatMap(([name, value]) =>
    value ? `export ${name}=${quote(value)}\n` : []
  );
  Deno.writeTextFileSync(
    `${lab}/enter`,
    `cd ${quote(home)}\nexport PATH=${quote(bin)}:"$PATH"\n${exports.join("")}`,
  );
  const enter = `source ${quote(`${lab}/enter`)}`;

  await postgres.furnish(home, "peppermill");
  const logins = JSON.stringify(registry ? { [registry.host]: REGISTRY_LOGIN } : {});
  await capture("bash", [
    "-euc",
    `${enter}; umask 077; peppermill-setup init; peppermill-admin init
    mkdir config/request; echo ${quote(logins)} > config/registries.json
    for file in request/ca.pem registry-ca.pem; do cp "$LAB_CERTIFICATES/ca.pem" config/$file; done`,
  ]);
  await vault?.furnish(`${home}/config/kms`, "output-retire");
  await vault?.furnish(`${home}/config/app-kms`, "output-app");
  await kubernetes?.applyShipped();
  await kubernetes?.mountAccount("peppermill", "peppermill-deliver", `${home}/account`);
  await stack.use(spawn([`${bin}/peppermill-cluster-gate`], { cwd: home })).waitFor(/Listening on/);

  const running = {
    "a gate": gate,
    "PostgreSQL": postgres.address,
    "an identity provider": provider.issuer,
    "Kubernetes": servers,
    "a registry": registry?.host,
    "Vault": vault?.address,
  };
  const owned = stack.move();
  return {
    enter,
    gate,
    services: Object.entries(running).flatMap(([name, where]) =>
      where ? `${name} on ${where}` : []
    ),
    [Symbol.asyncDispose]: () => owned.disposeAsync(),
  };
}
