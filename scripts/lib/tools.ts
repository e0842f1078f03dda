/** The outside programs that tests and benchmarks use. @module */
import { OLDEST_SERVER } from "../../src/cluster/postgres/history.ts";
import { quote } from "../../src/platform/shell.ts";
import { capture, ROOT } from "./task.ts";

/** Each program, with its conda-forge package, or null if only the system has one. */
const PACKAGES = {
  strace: "strace",
  faketime: "libfaketime",
  nginx: "nginx",
  caddy: "caddy",
  traefik: "traefik",
  vault: "vault",
  wrk: "wrk",
  jq: "jq",
  openssl: "openssl",
  postgres: "postgresql=18",
  pgbouncer: null,
  "docker-registry": null,
  busybox: null,
  buildah: null,
  "qemu-aarch64-static": null,
  "systemd-nspawn": null,
  actionlint: "actionlint",
  "docker-compose": "docker-compose",
  oras: "oras",
  etcd: "etcd",
  "kube-apiserver": "kubernetes-server=1.34",
  "kube-controller-manager": "kubernetes-server=1.34",
  kubectl: "kubernetes-client=1.34",
  helm: "kubernetes-helm=4",
};

/** Debian's packages, where they have another name than the program. */
const DEBIAN: Partial<Record<Tool, string>> = {
  busybox: "busybox-static",
  "qemu-aarch64-static": "qemu-user-static libc6-arm64-cross libgcc-s1-arm64-cross",
  "systemd-nspawn": "systemd-container",
};

export type Tool = keyof typeof PACKAGES;

export const KUBERNETES: Tool[] = ["etcd", "kube-apiserver", "kubectl"];

const PREFIX = `${ROOT}/.tools`;

/** The two servers of Kubernetes come in one package. */
const folderOf = (name: Tool) =>
  `${PREFIX}/${name === "kube-controller-manager" ? "kube-apiserver" : name}`;

function onPath(name: string, ...first: string[]): string | undefined {
  const folders = [...first, ...Deno.env.get("PATH")?.split(":") ?? [], "/usr/sbin"];
  return folders.map((folder) => `${folder}/${name}`).find((path) => {
    try {
      return Deno.statSync(path).isFile;
    } catch {
      return false;
    }
  });
}

/** The program's path: from an earlier `provide`, or else from PATH. */
export function findTool(name: Tool): string | undefined {
  const path = onPath(name, `${folderOf(name)}/bin`);
  if (!path || name !== "postgres") return path;
  const version = new Deno.Command(path, { args: ["--version"] }).outputSync().stdout;
  return +/\d+/.exec(new TextDecoder().decode(version))![0] >= OLDEST_SERVER ? path : undefined;
}

export function requireTool(name: Tool): string {
  const path = findTool(name);
  if (path) return path;
  throw new Error(`${name} is missing. Install it with: ${installLine(name)}`);
}

export function installLine(name: Tool): string {
  if (!PACKAGES[name]) return `apt-get install ${DEBIAN[name] ?? name}`;
  return `micromamba create -qy -p ${quote(folderOf(name))} -c conda-forge ${PACKAGES[name]}`;
}

/** Installs those that are missing, if micromamba is there. The caller deals with what is left. */
export async function provide(names: Tool[]): Promise<void> {
  for (const name of names) {
    if (findTool(name) || !PACKAGES[name] || !onPath("micromamba")) continue;
    console.error(`Installing ${name} into .tools/`);
    await capture("sh", ["-c", installLine(name)]).catch(({ message }) => console.error(message));
  }
}
