/**
 * The only code that runs with wide grants. It reads the site, starts the program in a Worker that
 * has exactly the grants of this ceremony on that site, and gives its own up before the program
 * begins. It imports no library. The program validates the site, and goes no further if it is bad.
 * @module
 */
import { needsOf } from "./ceremonies.ts";
import { findSite, type FoundSite, type Start } from "./find.ts";
import { grantsOf } from "./grants.ts";

/** Every program asks who its user is as it loads. */
const NO_GRANTS = { sys: ["uid"] };

export function bootstrap(name: string, commandLine: string[]): void {
  const { args, site } = findSite(commandLine);
  const worker = startWorker(name, args, site);
  // The first message says that the program has been loaded, which took the grant to read it.
  worker.onmessage = () => {
    for (const name of ["read", "write", "net", "sys"] as const) {
      Deno.permissions.revokeSync({ name });
    }
    // A Worker cannot end the process, so its second message is the exit status.
    worker.onmessage = ({ data: status }) => Deno.exit(status);
    worker.postMessage({ args, site } satisfies Start);
  };
}

function startWorker(name: string, args: string[], site: FoundSite): Worker {
  // What is not named is denied. Every variable of the environment reads as unset, as it does here.
  const start = (grants: object) =>
    new Worker(new URL(`./${name}.js`, import.meta.url), {
      type: "module",
      deno: { permissions: { env: "inherit", ...grants } },
    });
  try {
    if ("fault" in site) return start(NO_GRANTS);
    const grants = Object.entries(grantsOf(needsOf(name, args), JSON.parse(site.text)));
    return start(Object.fromEntries(grants.filter(([, list]) => list.length > 0)));
  } catch {
    // The site is malformed, and the program says how.
    return start(NO_GRANTS);
  }
}

// A script's launcher names the executable. A compiled one calls `bootstrap` itself.
if (import.meta.main) bootstrap(Deno.args[0], Deno.args.slice(1));
