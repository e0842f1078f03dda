/** Reading a site file. @module */
import { normalize, relative } from "node:path";
import * as v from "valibot";
import { PeppermillError } from "../../src/core/errors.ts";
import { Duration, matching, oneOf, parse, readBy, record } from "../../src/core/fields.ts";
import { FOLDERS, foldersUnder, type Site } from "../../src/core/site.ts";
import { HOUR, SECOND } from "../../src/core/time.ts";
import { userPath } from "./task.ts";

/** Deno separates the paths of a grant with commas. */
const Path = v.pipe(
  matching(
    /^[^,\p{Cc}\p{Zl}\p{Zp}]{1,1024}$/u,
    "must be a path without commas or control characters",
  ),
  v.transform((path) => normalize(path).replace(/(?<=.)\/$/, "")),
);

const Address = readBy((text) => {
  const [, name, v6, port] = /^(?:([\w.-]+)|\[([\da-f:]+)\]):(\d{1,5})$/i.exec(text) ?? [];
  return port && +port <= 65535 ? { host: name ?? v6, port: +port } : undefined;
}, "must be host:port, such as 127.0.0.1:7480");

const Socket = readBy((text) => {
  const [, host, port] = /^(\/[^,:\p{Cc}]+)\/\.s\.PGSQL\.(\d{1,5})$/u.exec(text) ?? [];
  return host ? { host, port: +port } : undefined;
}, "must be a socket");

const Hosts = v.array(
  v.union([Address, Socket], "must be host:port, or a path such as /run/postgresql/.s.PGSQL.5432"),
  "must be a list",
);

const Timeout = v.pipe(
  Duration,
  v.check((time) => time >= SECOND && time <= HOUR, "must be from 1s to 1h"),
);

const SiteFile = record({
  home: v.optional(Path, "."),
  folders: v.optional(
    record(Object.fromEntries(FOLDERS.map((name) => [name, v.optional(Path)]))),
    {},
  ),
  gate: v.optional(record({ listen: v.optional(Address, "127.0.0.1:7480") }), {}),
  postgres: v.optional(
    record({ hosts: v.optional(Hosts, ["127.0.0.1:5432"]), timeout: v.optional(Timeout, "30s") }),
    {},
  ),
  sqlite: v.optional(record({ journal: v.optional(oneOf(["wal", "rollback"]), "wal") }), {}),
});

/** Fills in the defaults. `{}` gives the default site. */
export function parseSite(input: unknown, place = "The site"): Site {
  const { home, folders, gate, ...stores } = parse(SiteFile, input, place);
  const site = { folders: { ...foldersUnder(home), ...folders }, gate: gate.listen, ...stores };
  // A grant covers all that lies below it.
  for (const outer of FOLDERS) {
    const within = (path: string) => !relative(site.folders[outer], path).startsWith("..");
    const inner = FOLDERS.find((name) => name !== outer && within(site.folders[name]));
    if (!inner) continue;
    throw new PeppermillError(
      "invalid_input",
      `${place}: folders.${inner} lies within folders.${outer}, so access to one would open the other.`,
    );
  }
  return site;
}

export function readSite(path: string | undefined): Site {
  if (path === undefined) return parseSite({});
  const bytes = Deno.readFileSync(userPath(path));
  try {
    return parseSite(JSON.parse(new TextDecoder().decode(bytes)), path);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    throw new PeppermillError("invalid_input", `${path} is not JSON: ${error.message}.`);
  }
}
