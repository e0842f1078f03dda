/** The one schema of a site, for builds and for the library. @module */
import * as v from "valibot";
import { PeppermillError } from "../platform/errors.ts";
import {
  DnsLabel,
  Duration,
  Issuer,
  Label,
  matching,
  oneOf,
  parse,
  readBy,
  record,
  wholeNumber,
} from "../platform/fields.ts";
import { parseJson } from "../platform/json.ts";
import { HOUR, SECOND } from "../platform/time.ts";
import { DEFAULTS, FOLDERS, placesOf, type SiteFile, tidy } from "./file.ts";
import { isWithin } from "./grants.ts";
import type { Site } from "./site.ts";

const Path = v.pipe(
  matching(/^[^\p{Cc}\p{Zl}\p{Zp}]{1,1024}$/u, "must be a path without control characters"),
  v.transform(tidy),
);

const Address = readBy((text) => {
  const [, name, v6, port] = /^(?:([\w.-]+)|\[([\da-f:]+)\]):(\d{1,5})$/i.exec(text) ?? [];
  return port && +port <= 65535 ? { host: name ?? v6, port: +port } : undefined;
}, "must be host:port, such as 127.0.0.1:7480");

const Socket = readBy((text) => {
  const [, host, port] = /^(\/[^,\p{Cc}]+)\/\.s\.PGSQL\.(\d{1,5})$/u.exec(text) ?? [];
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

const Addresses = v.optional(v.array(Address, "must be a list"), []);
const Texts = v.optional(v.record(v.string(), v.string("must be text"), "must be an object"), {});

/** Adds the sentence that an editor shows for a setting. */
function about<Schema extends v.GenericSchema>(description: string, schema: Schema): Schema {
  return v.pipe(schema, v.description(description)) as unknown as Schema;
}

const Login = record({
  issuer: about("The OpenID provider's issuer URL", Issuer),
  clientId: about("The client's ID there", Label),
  parameters: about("More parameters for the provider, such as acr_values", Texts),
  token: about(
    "Which token is the assertion",
    v.optional(oneOf(["id_token", "access_token"]), "id_token"),
  ),
  hosts: about("The provider's hosts beside the issuer's own, as host:port", Addresses),
});

const Manager = v.optional(v.pipe(
  record({
    listen: about("Its address, as host:port", Address),
    address: about("Where clients reach it (default: listen)", v.optional(Address)),
    quota: about("Requests a minute, for each user", v.optional(wholeNumber(1, 10_000), 60)),
    clientCertificates: about(
      "Whether clients need certificates",
      v.optional(v.boolean("must be true or false"), false),
    ),
    login: about("The provider, for peppermill-request login", v.optional(Login)),
  }),
  v.transform((manager) => ({ ...manager, address: manager.address ?? manager.listen })),
));

/** As a URL writes it, which is without port 443. */
const Host = v.pipe(
  matching(
    /^[a-z\d.-]+(:\d{1,5})?$/,
    "must be a host in lower case, with a port unless that is 443",
  ),
  v.transform((host) => host.replace(/:443$/, "")),
);
const OtherHosts = v.optional(v.array(Host, "must be a list"), []);

const AddOnGroup = matching(
  /^(?!.*\.k8s\.io$)[a-z\d-]+(\.[a-z\d-]+)+$/,
  "must be an add-on's API group, such as projectcalico.org",
);

const Adapter = matching(/^(files|vault|.+\.ts)$/, "must be files, vault or the path of a module");

const Kubernetes = record({
  name: about("A name that no other cluster on this database has", DnsLabel),
  servers: about(
    "Its API servers, as host:port",
    v.pipe(v.array(Address, "must be a list"), v.nonEmpty("must not be empty")),
  ),
  account: about(
    "The folder with a ServiceAccount's token and ca.crt",
    v.optional(Path, DEFAULTS.account),
  ),
  stageNamespace: about("Where stages are kept", v.optional(DnsLabel, "peppermill-stages")),
  packageNamespace: about(
    "Where packages' pointers are kept",
    v.optional(DnsLabel, "peppermill-packages"),
  ),
  openGroups: about(
    "API groups of add-ons that give every account rights",
    v.optional(v.array(AddOnGroup, "must be a list"), []),
  ),
});

const Postgres = record({
  hosts: about(
    "The servers, as host:port or a socket's path",
    v.optional(Hosts, DEFAULTS.postgres),
  ),
  timeout: about("The most that a statement or a failover may take", v.optional(Timeout, "30s")),
});

const Registry = record({
  auth: about("The hosts that it may send us to for a login", OtherHosts),
  blobs: about("The hosts that it may send us to for content", OtherHosts),
});

const Outputs = record({
  adapter: about(
    "files, vault, or in a pinned build the path of a module",
    v.optional(Adapter, DEFAULTS.adapter),
  ),
  hosts: about("The KMS, as host:port", Addresses),
  settings: about("The adapter's own settings", Texts),
});

const Folders = record(Object.fromEntries(FOLDERS.map((name) => [name, v.optional(Path)])));
const Gate = record({
  listen: about("Its address, as host:port", v.optional(Address, DEFAULTS.gate)),
});
const Sqlite = record({
  journal: about(
    "rollback, where there is no shared memory",
    v.optional(oneOf(["wal", "rollback"]), "wal"),
  ),
});

export const SiteSchema = record({
  $schema: about("Where an editor finds this schema", v.optional(v.string("must be text"))),
  home: about("Where the folders are (default: the working directory)", v.optional(Path)),
  folders: about("Other places for single folders", v.optional(Folders)),
  workers: about(
    "The folders in which Workers' token files may lie",
    v.optional(v.array(Path, "must be a list of folders")),
  ),
  gate: about("The gate", v.optional(Gate, {})),
  sqlite: about("The edge's database", v.optional(Sqlite, {})),
  postgres: about("A cluster's database", v.optional(Postgres, {})),
  kubernetes: about("The cluster that has Secrets and package pointers", v.optional(Kubernetes)),
  managers: about(
    "The managers that are enabled",
    v.optional(record({ worker: Manager, package: Manager }), {}),
  ),
  registries: about(
    "The registries of packages, by host",
    v.optional(v.record(Host, Registry, "must be an object"), {}),
  ),
  outputs: about("Where output keys are kept", v.optional(Outputs, {})),
});

/** Fills in the defaults. `{}` gives the default site. */
export function parseSite(input: unknown, place = "The site"): Site {
  const { gate, sqlite, postgres, kubernetes, managers, registries, outputs } = parse(
    SiteSchema,
    input,
    place,
  );
  if (outputs.adapter === "vault" && outputs.hosts.length !== 1) {
    throw invalid(place, "outputs.hosts must name the one address of Vault");
  }
  const file = input as SiteFile;
  const settings = { sqlite, postgres, kubernetes, managers, registries, outputs };
  return { file, ...placesOf(file), gate: gate.listen, ...settings };
}

/** A site for executables, whose paths Deno's grants must be able to keep apart. */
export function parseSiteFile(bytes: Uint8Array, place: string): Site {
  const site = parseSite(parseJson(v.unknown(), bytes, place), place);
  const paths = [
    ...FOLDERS.map((name) => [`folders.${name}`, site.folders[name]]),
    ...site.workers.map((path, i) => [`workers.${i}`, path]),
  ];
  for (const [name, path] of [...paths, ["kubernetes.account", site.kubernetes?.account ?? ""]]) {
    // Deno separates the paths of a grant with commas.
    if (path.includes(",")) throw invalid(place, `${name} must be a path without commas`);
  }
  const cwd = Deno.cwd();
  const absolute = paths.map((
    [name, path],
  ) => [name, tidy(path.startsWith("/") ? path : `${cwd}/${path}`)]);
  for (const [outer, path] of absolute) {
    // A grant covers all that lies below it.
    const [inner] = absolute.find(([name, other]) => name !== outer && isWithin(path, other)) ?? [];
    if (inner) {
      throw invalid(place, `${inner} lies within ${outer}, so access to one would open the other`);
    }
  }
  return site;
}

function invalid(place: string, problem: string): PeppermillError {
  return new PeppermillError("invalid_input", `${place}: ${problem}.`);
}
