/** Connection files: `config/<role>.url` holds one URL, as libpq writes them. @module */
import { type Address, formatAddress } from "../../platform/address.ts";
import { PeppermillError } from "../../platform/errors.ts";
import { readHanded } from "../../platform/input.ts";
import { CA_FILE, type ClusterSite, type Login } from "../../site/site.ts";

export interface Target {
  user: string;
  password: string;
  database: string;
  /** A host that starts with a slash is the folder of a Unix socket. */
  servers: Address[];
  /** Always with the certificate and the host name verified. */
  tls: boolean;
  /** SCRAM's channel binding. */
  binding?: "require";
  /** The URL from its hosts on, which is the same for every role. */
  place: string;
}

const URL_FORM = /^postgres(?:ql)?:\/\/([^:@/]+)(?::([^/]*))?@(([^@/?]*)\/([^?@]+)(?:\?([^@]*))?)$/;
const HOST_FORM = /^(?:\[([\da-f:]+)\]|([^:]+))(?::(\d{1,5}))?$/i;
const LOCAL = /^(\/.*|localhost|127(\.\d+){3}|::1)$/;

/** Whether each mode means TLS, which is always verified. Undefined leaves it to the hosts. */
const SSL_MODES = new Map([
  ["disable", false],
  ["allow", undefined],
  ["prefer", undefined],
  ["require", true],
  ["verify-ca", true],
  ["verify-full", true],
]);

/** Parameters that ask for what is done anyway, or that do not matter. */
const IGNORED = ["application_name", "connect_timeout", "target_session_attrs"];

export function urlPath(site: ClusterSite, login: Login): string {
  return `${site.folders.config}/${login}.url`;
}

export function readTarget(site: ClusterSite, login: Login): Target {
  const path = urlPath(site, login);
  const bytes = readHanded(path, 4096);
  if (!bytes) {
    throw new PeppermillError(
      "not_initialized",
      `There is no ${path}.`,
      login === "owner"
        ? "Write the owner's URL there, such as postgresql://USER:PASSWORD@127.0.0.1/peppermill."
        : "Go to the home's folder, or copy the file that `peppermill-setup init` wrote.",
    );
  }
  const target = parseUrl(new TextDecoder().decode(bytes).trim(), path);
  const listed = (site.postgres.hosts ?? target.servers).map(formatAddress);
  const unlisted = target.servers.map(formatAddress).find((server) => !listed.includes(server));
  if (!unlisted) return target;
  throw new PeppermillError(
    "sandbox_refused",
    `${path} names ${unlisted}, and this build may reach only ${listed.join(", ")}.`,
    "Add it to `postgres.hosts` in the site.",
  );
}

/** No message quotes the URL: in a malformed one, any part may be the password. */
export function parseUrl(url: string, path: string): Target {
  function refuse(problem: string): never {
    throw new PeppermillError(
      "invalid_input",
      `${path} ${problem}.`,
      "Write postgresql://USER:PASSWORD@HOST[:PORT][,…]/DATABASE, and percent-encode any of " +
        "% / ? in the password.",
    );
  }
  function decode(text: string): string {
    try {
      return decodeURIComponent(text);
    } catch {
      return refuse("has a % that starts no escape");
    }
  }

  const [, user, password = "", place, hosts, database, query] = URL_FORM.exec(url) ??
    refuse("is not a PostgreSQL URL on one line");
  const parameters = Object.fromEntries(new URLSearchParams(query));
  const { host, port = "5432", sslmode = "prefer", channel_binding: binding, ...others } =
    parameters;
  if (Object.keys(others).some((name) => !IGNORED.includes(name))) {
    refuse(
      `has a parameter other than sslmode, channel_binding, host and port. A CA belongs in ${CA_FILE}`,
    );
  }
  if (!SSL_MODES.has(sslmode)) refuse("has an unknown sslmode");
  const ports = port.split(",");
  const given = host?.split(",").map((name) => [name]) ?? hosts.split(",").map((text) => {
    const [, v6, name, ownPort] = HOST_FORM.exec(decode(text)) ?? refuse("has a malformed host");
    return [v6 ?? name, ownPort];
  });
  const servers = given.map(([name, ownPort], i) => {
    const number = ownPort ?? ports[ports.length > 1 ? i : 0];
    if (!name || !/^\d{1,5}$/.test(number)) refuse("has a malformed host or port");
    return { host: name.replace(/(?<=.)\/$/, ""), port: +number };
  });
  if (servers.length > 1 && servers.some(({ host }) => host.startsWith("/"))) {
    refuse("has a Unix socket among several hosts");
  }
  const tls = SSL_MODES.get(sslmode) ?? !servers.every(({ host }) => LOCAL.test(host));
  const names = { user: decode(user), password: decode(password), database: decode(database) };
  return { ...names, servers, tls, place, ...binding === "require" && { binding } };
}

export function formatUrl({ user, password, place }: Target): string {
  return `postgresql://${encodeURIComponent(user)}:${encodeURIComponent(password)}@${place}`;
}
