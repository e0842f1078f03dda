/** The one schema of a site, for builds and for the library. @module */
import * as v from "valibot";
import { join, normalize } from "node:path";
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
import { HOUR, SECOND } from "../platform/time.ts";
import { FOLDERS, foldersUnder, type Site } from "./site.ts";

const Path = v.pipe(
  matching(/^[^\p{Cc}\p{Zl}\p{Zp}]{1,1024}$/u, "must be a path without control characters"),
  v.transform((path) => normalize(path).replace(/(?<=.)\/$/, "")),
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

const Manager = v.optional(v.pipe(
  record({
    listen: Address,
    address: v.optional(Address),
    quota: v.optional(wholeNumber(1, 10_000), 60),
    clientCertificates: v.optional(v.boolean("must be true or false"), false),
    login: v.optional(record({
      issuer: Issuer,
      clientId: Label,
      parameters: Texts,
      token: v.optional(oneOf(["id_token", "access_token"]), "id_token"),
      hosts: Addresses,
    })),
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
  workers: v.optional(v.array(Path, "must be a list of folders")),
  kubernetes: v.optional(record({
    name: DnsLabel,
    servers: v.pipe(v.array(Address, "must be a list"), v.nonEmpty("must not be empty")),
    account: v.optional(Path, "/var/run/secrets/kubernetes.io/serviceaccount"),
    stageNamespace: v.optional(DnsLabel, "peppermill-stages"),
    packageNamespace: v.optional(DnsLabel, "peppermill-packages"),
    openGroups: v.optional(v.array(AddOnGroup, "must be a list"), []),
  })),
  managers: v.optional(record({ worker: Manager, package: Manager }), {}),
  registries: v.optional(
    v.record(Host, record({ auth: OtherHosts, blobs: OtherHosts }), "must be an object"),
    {},
  ),
  outputs: v.optional(
    record({
      adapter: v.optional(Adapter, "files"),
      hosts: Addresses,
      settings: Texts,
    }),
    {},
  ),
  sqlite: v.optional(record({ journal: v.optional(oneOf(["wal", "rollback"]), "wal") }), {}),
});

/** Fills in the defaults. `{}` gives the default site. */
export function parseSite(input: unknown, place = "The site"): Site {
  const file = parse(SiteFile, input, place);
  const { home, gate, workers = [join(home, "workers")], ...rest } = file;
  if (file.outputs.adapter === "vault" && file.outputs.hosts.length !== 1) {
    throw new PeppermillError(
      "invalid_input",
      `${place}: outputs.hosts must name the one address of Vault.`,
    );
  }
  const folders = { ...foldersUnder(home), ...file.folders };
  return { ...rest, folders, workers, gate: gate.listen };
}
