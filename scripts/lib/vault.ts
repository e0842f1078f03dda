/** A throwaway Vault on loopback, with TLS, the Transit engine and the shipped policies. @module */
import { randomText } from "../../src/platform/ids.ts";
import { freePort, type Server, spawn } from "./process.ts";
import { capture, ROOT } from "./task.ts";
import { requireTool } from "./tools.ts";

export interface Vault extends Server {
  address: string;
  /** Runs the `vault` command as root. */
  run(...args: string[]): Promise<string>;
  /** Puts a token with that one policy, and the CA, in the folder. */
  furnish(folder: string, policy: string): Promise<void>;
}

const POLICIES = ["output-app", "output-retire"];

export async function startVault(folder: string): Promise<Vault> {
  const [address, token, program] = [
    `127.0.0.1:${freePort()}`,
    randomText(32),
    requireTool("vault"),
  ];
  const options = [
    "-dev-tls",
    `-dev-tls-cert-dir=${folder}`,
    `-dev-listen-address=${address}`,
    "-dev-no-store-token",
  ];
  const server = spawn([program, "server", ...options], {
    env: { VAULT_DEV_ROOT_TOKEN_ID: token },
  });
  await server.waitFor(/Root Token/);
  const env = {
    VAULT_ADDR: `https://${address}`,
    VAULT_TOKEN: token,
    VAULT_CACERT: `${folder}/vault-ca.pem`,
    HOME: folder,
  };
  const run = (...args: string[]) => capture(program, args, { env });
  await Promise.all([
    run("secrets", "enable", "transit"),
    ...POLICIES.map((name) => run("policy", "write", name, `${ROOT}/deploy/vault/${name}.hcl`)),
  ]);
  async function furnish(into: string, policy: string): Promise<void> {
    Deno.mkdirSync(into, { recursive: true, mode: 0o700 });
    Deno.copyFileSync(env.VAULT_CACERT, `${into}/ca.pem`);
    Deno.writeTextFileSync(
      `${into}/token`,
      await run("token", "create", `-policy=${policy}`, "-field=token"),
      { mode: 0o600 },
    );
  }
  return Object.assign(server, { address, run, furnish });
}
