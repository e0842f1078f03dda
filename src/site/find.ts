/** Finding a stock build's site. It is part of the bootstrap, and imports no library. @module */
import { EXECUTABLES } from "./executables.ts";
import { tidy } from "./file.ts";
import { grantsOf, isWithin } from "./grants.ts";

export const SITE_VARIABLE = "PEPPERMILL_SITE";
export const [LOCAL_SITE, SYSTEM_SITE] = ["peppermill.json", "/etc/peppermill/site.json"];

/** Declared by the build, in front of the bootstrap. */
declare const PEPPERMILL_DEFAULT_SITE: string;

const LARGEST = 1 << 20;

/** A site's text, or why it cannot be used. The path of the default site is null. */
export type FoundSite = { path: string | null } & ({ text: string } | { fault: string });

/** What the bootstrap hands to the program. `args` no longer name the site. */
export interface Start {
  args: string[];
  site: FoundSite;
}

export function findSite(commandLine: string[]): Start {
  const args = [...commandLine];
  const variable = Deno.env.get(SITE_VARIABLE) || undefined;
  Deno.permissions.revokeSync({ name: "env", variable: SITE_VARIABLE });
  const path = takeSite(args) ?? variable ??
    [LOCAL_SITE, SYSTEM_SITE].flatMap((path) => attempt(() => Deno.lstatSync(path) && [path]))[0];
  try {
    return {
      args,
      site: path === undefined
        ? { path: null, text: PEPPERMILL_DEFAULT_SITE }
        : { path, text: read(path) },
    };
  } catch (error) {
    return { args, site: { path: path!, fault: (error as Error).message } };
  }
}

export function isSiteFlag(arg: string): boolean {
  return /^--site(=|$)/.test(arg);
}

/** Takes `--site FILE`, `--site=FILE` or the file of `site check FILE` out of the arguments. */
function takeSite(args: string[]): string | undefined {
  const at = args.findIndex(isSiteFlag);
  if (args[at] === "--site") return args.splice(at, 2)[1] ?? "";
  if (at >= 0) return args.splice(at, 1)[0].slice("--site=".length);
  const file = args.findIndex((arg, i) => i > 1 && !arg.startsWith("-"));
  if (`${args.slice(0, 2)}` === "site,check" && file > 0) return args.splice(file, 1)[0];
}

/** A site decides grants, so nobody whom it confines may be able to change it. */
function read(path: string): string {
  const real = Deno.realPathSync(path);
  const { isFile, size, uid, mode } = Deno.lstatSync(real);
  if (!isFile || size > LARGEST) throw new Error(`it is not a file of up to ${LARGEST} bytes`);
  if (uid !== 0 && uid !== Deno.uid()) throw new Error(`user ${uid} owns it, and could change it`);
  if (mode! & 0o022) throw new Error("other users can write it, which `chmod go-w` ends");
  const text = new TextDecoder().decode(Deno.readFileSync(real));

  // An executable under the system's site may have planted this one, or a link to it.
  const sites = new Set([text, ...attempt(() => [Deno.readTextFileSync(SYSTEM_SITE)])]);
  const beside = Deno.realPathSync(tidy(`${path}/..`));
  const open = [...sites].flatMap(writablePaths).find((folder) =>
    isWithin(folder, real) || isWithin(folder, beside)
  );
  if (open) throw new Error(`it lies in ${open}, where an executable can write`);
  return text;
}

/** The real paths that exist and that some executable may write. The program reports a bad site. */
function writablePaths(text: string): string[] {
  const paths = attempt(() => {
    const site = JSON.parse(text);
    return Object.values(EXECUTABLES).flatMap((needs) => grantsOf(needs, site).write);
  });
  return [...new Set(paths)].flatMap((path) => attempt(() => [Deno.realPathSync(path)]));
}

function attempt<T>(work: () => T[]): T[] {
  try {
    return work();
  } catch {
    return [];
  }
}
