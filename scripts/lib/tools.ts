/** The outside programs that tests and benchmarks use. @module */
import { capture, ROOT } from "./task.ts";

/** Each program, with its conda-forge package. */
const PACKAGES = {
  strace: "strace",
  faketime: "libfaketime",
  nginx: "nginx",
  caddy: "caddy",
  traefik: "traefik",
  vault: "vault",
  wrk: "wrk",
  jq: "jq",
};

export type Tool = keyof typeof PACKAGES;

const PREFIX = `${ROOT}/.tools`;

function onPath(name: string, ...more: string[]): string | undefined {
  const folders = [...Deno.env.get("PATH")?.split(":") ?? [], ...more];
  return folders.map((folder) => `${folder}/${name}`).find((path) => {
    try {
      return Deno.statSync(path).isFile;
    } catch {
      return false;
    }
  });
}

/** The program's path: from PATH, or else from an earlier `provide`. */
export function findTool(name: Tool): string | undefined {
  return onPath(name, `${PREFIX}/${name}/bin`);
}

export function installLine(name: Tool): string[] {
  return [
    "micromamba",
    "create",
    "-qy",
    "-p",
    `${PREFIX}/${name}`,
    "-c",
    "conda-forge",
    PACKAGES[name],
  ];
}

/** Installs those that are missing, if micromamba is there. The caller deals with what is left. */
export async function provide(names: Tool[]): Promise<void> {
  for (const name of names.filter((name) => !findTool(name) && onPath("micromamba"))) {
    console.error(`Installing ${name} into .tools/`);
    const [program, ...args] = installLine(name);
    await capture(program, args).catch(({ message }) => console.error(message));
  }
}
