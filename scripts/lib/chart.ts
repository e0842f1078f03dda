/** The Helm chart, and the Kustomize bases that are made from it. @module */
import { capture, ROOT } from "./task.ts";
import { requireTool } from "./tools.ts";

export const CHART = `${ROOT}/deploy/helm/peppermill`;

const PARTS = "workerManager packageManager deliver workerExecutor packageExecutor outputGc";

/** The manifests, with no cluster at hand. */
export function render(...args: string[]): Promise<string> {
  const own = ["template", "peppermill", CHART, "--namespace=peppermill", "--kube-version=1.34.0"];
  return capture(requireTool("helm"), [...own, ...args], { env: { KUBECONFIG: "/dev/null" } });
}

/** Each generated file's content, by its path. It has the place that its template has in the chart. */
export async function kustomizeBases(): Promise<Map<string, string>> {
  const enabled = PARTS.split(" ").map((part) => `--set=${part}.enabled=true`);
  const rendered = await render("--set=kustomize=true", ...enabled);
  const [, ...pieces] = rendered.split(/^---\n# Source: peppermill\/templates\/(.*)\n/m);
  const files = new Map<string, string>();
  for (let i = 0; i < pieces.length; i += 2) {
    const path = `${ROOT}/deploy/kubernetes/${pieces[i]}`;
    const header = `# Made by \`deno task docs\` from deploy/helm/peppermill/templates/${
      pieces[i]
    }.\n`;
    files.set(path, `${files.get(path) ?? header}---\n${pieces[i + 1].trim()}\n`);
  }
  return files;
}
