/** A throwaway OCI registry on loopback, with TLS and a password. It has no referrers API. @module */
import { freePort, type Server, spawn } from "./process.ts";
import { requireTool } from "./tools.ts";

export const REGISTRY_LOGIN = { username: "lab", password: "lab-password" };
const HTPASSWD = "lab:$2y$04$Bv.6jMeCeAmn1H.sWhg4Xef8/dqWX9Ifnkay.NAivfhwkw3JW7YZa";

export async function startRegistry(
  folder: string,
  certificates: string,
): Promise<Server & { host: string }> {
  const host = `127.0.0.1:${freePort()}`;
  const config = {
    version: "0.1",
    log: { level: "info", accesslog: { disabled: true } },
    storage: { filesystem: { rootdirectory: folder } },
    auth: { htpasswd: { realm: "lab", path: `${folder}/htpasswd` } },
    http: {
      addr: host,
      tls: { certificate: `${certificates}/server.crt`, key: `${certificates}/server.key` },
    },
  };
  Deno.writeTextFileSync(`${folder}/htpasswd`, `${HTPASSWD}\n`);
  Deno.writeTextFileSync(`${folder}/config.json`, JSON.stringify(config));
  const server = spawn([requireTool("docker-registry"), "serve", `${folder}/config.json`]);
  await server.waitFor(/listening on/);
  return Object.assign(server, { host });
}
