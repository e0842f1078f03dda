/** A throwaway etcd and Kubernetes API server on loopback. No kubelet runs, so no Pod starts. @module */
import { generateKeyPairSync } from "node:crypto";
import { randomText } from "../../src/platform/ids.ts";
import { freePort, type Server, spawn, until } from "./process.ts";
import { capture, ROOT } from "./task.ts";
import { requireTool } from "./tools.ts";

const AUDIT_POLICY = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["RequestReceived"],
  rules: [{ level: "Metadata", userGroups: ["system:serviceaccounts"] }],
};

export interface ApiServer extends Server {
  port: number;
  address: string;
}

export class Kubernetes implements AsyncDisposable {
  readonly servers: ApiServer[] = [];
  readonly #etcdUrl = `http://127.0.0.1:${freePort()}`;
  readonly #etcd: Server;

  private constructor(readonly folder: string) {
    const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
    const files = {
      "accounts.key": privateKey.export({ type: "pkcs8", format: "pem" }) as string,
      "tokens.csv": `${randomText(32)},admin,admin,system:masters\n`,
      "audit.json": JSON.stringify(AUDIT_POLICY),
    };
    for (const [name, text] of Object.entries(files)) {
      Deno.writeTextFileSync(`${folder}/${name}`, text);
    }
    this.#etcd = spawn([
      requireTool("etcd"),
      `--listen-client-urls=${this.#etcdUrl}`,
      `--advertise-client-urls=${this.#etcdUrl}`,
      `--listen-peer-urls=http://127.0.0.1:${freePort()}`,
      "--unsafe-no-fsync",
      "--log-level=error",
    ], { cwd: folder });
  }

  /** `folder` is empty and private. It gets `kubeconfig`, for an administrator. */
  static async create(folder: string): Promise<Kubernetes> {
    const kubernetes = new Kubernetes(folder);
    await kubernetes.addServer().catch(async (error) => {
      await kubernetes[Symbol.asyncDispose]();
      throw error;
    });
    return kubernetes;
  }

  /** Starts another API server on the same etcd, with the same certificate. */
  async addServer(): Promise<ApiServer> {
    const port = freePort();
    const process = spawn([
      requireTool("kube-apiserver"),
      `--etcd-servers=${this.#etcdUrl}`,
      ...["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", `--secure-port=${port}`],
      ...["--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24"],
      ...["--cert-dir=.", "--token-auth-file=tokens.csv", "--authorization-mode=RBAC"],
      ...["--service-account-issuer=https://127.0.0.1", "--service-account-key-file=accounts.key"],
      "--service-account-signing-key-file=accounts.key",
      ...["--audit-policy-file=audit.json", `--audit-log-path=audit-${port}.log`],
    ], { cwd: this.folder });
    const server = Object.assign(process, { port, address: `127.0.0.1:${port}` });
    if (this.servers.push(server) === 1) this.#writeKubeconfig(server);
    await server.waitFor(/Serving securely/);
    const ready = ["get", "--raw=/readyz", `--server=https://${server.address}`];
    await until(() => this.kubectl(...ready).catch(() => server.ended));
    return server;
  }

  kubectl(...args: string[]): Promise<string> {
    const own = [`--kubeconfig=${this.folder}/kubeconfig`, `--cache-dir=${this.folder}/cache`];
    return capture(requireTool("kubectl"), [...own, ...args]);
  }

  /** The accounts and roles of deploy/kubernetes. */
  async applyShipped(): Promise<void> {
    const files = [
      "namespace/namespace",
      "deliver/rbac",
      "worker-executor/rbac",
      "package-executor/rbac",
    ];
    await this.kubectl(
      "apply",
      ...files.map((file) => `--filename=${ROOT}/deploy/kubernetes/${file}.yaml`),
    );
  }

  /** Fills `folder` as the kubelet does for a Pod of this ServiceAccount. */
  async mountAccount(namespace: string, name: string, folder: string): Promise<void> {
    const token = await this.kubectl("create", "token", name, "-n", namespace, "--duration=24h");
    Deno.mkdirSync(folder, { recursive: true, mode: 0o700 });
    Deno.writeTextFileSync(`${folder}/token`, token, { mode: 0o600 });
    Deno.copyFileSync(`${this.folder}/apiserver.crt`, `${folder}/ca.crt`);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all([...this.servers, this.#etcd].map((server) => server.stop("SIGKILL")));
  }

  #writeKubeconfig({ address }: ApiServer): void {
    const [token] = Deno.readTextFileSync(`${this.folder}/tokens.csv`).split(",");
    const config = {
      "apiVersion": "v1",
      "kind": "Config",
      "current-context": "lab",
      "clusters": [{
        name: "lab",
        cluster: { "server": `https://${address}`, "certificate-authority": "apiserver.crt" },
      }],
      "users": [{ name: "lab", user: { token } }],
      "contexts": [{ name: "lab", context: { cluster: "lab", user: "lab" } }],
    };
    Deno.writeTextFileSync(`${this.folder}/kubeconfig`, JSON.stringify(config), { mode: 0o600 });
  }
}
