/** The gate, the library and bulk issue beside Vault and better-auth, each with 10,000 keys. @module */
import { freePort } from "../scripts/lib/process.ts";
import { capture, ROOT } from "../scripts/lib/task.ts";
import { requireTool } from "../scripts/lib/tools.ts";
import { bulkRates } from "./commands.ts";
import {
  BIN,
  compare,
  emptyHome,
  homeWith,
  type Load,
  report,
  serve,
  type Server,
  WORK,
} from "./kit.ts";

const SIZE = 10_000;
const SECONDS = 5;

export async function peers(): Promise<void> {
  const cwd = await homeWith(SIZE, { rate: true });
  const { create, served, gate } = await besideVault(cwd);
  const betterAuth = await inProcess(
    "peers/better_auth.js",
    await emptyHome("better-auth"),
    `${SIZE}`,
  );
  const library = await inProcess("library.ts", cwd);

  report("Gate, beside Vault `token/lookup-self`", "/s", gate, served, { least: 40 });
  const fastest = Math.max(betterAuth.serial, betterAuth.concurrent);
  report("Gate, beside better-auth called in process", "/s", gate, fastest, { least: 40 });
  report(
    "Library, one call at a time, beside better-auth",
    "/s",
    library.serial,
    betterAuth.serial,
    { least: 20 },
  );
  report(
    "Library, 64 in flight, beside better-auth",
    "/s",
    library.concurrent,
    betterAuth.concurrent,
    { least: 100 },
  );
  const peer = create > betterAuth.create ? "Vault" : "better-auth";
  for (const [command, { rate }] of await bulkRates(200_000)) {
    report(
      `\`${command}\`, beside ${peer}, the faster`,
      "/s",
      rate,
      Math.max(create, betterAuth.create),
      { least: 10 },
    );
  }
}

/** Runs a script of this folder on the first core. It prints its rates as JSON. */
async function inProcess(script: string, ...args: string[]): Promise<Record<string, number>> {
  const argv = [Deno.execPath(), "run", "-A", `${ROOT}/bench/${script}`, ...args, `${SECONDS}`];
  return JSON.parse(await capture("taskset", ["-c", "0", ...argv]));
}

async function besideVault(cwd: string): Promise<{ create: number; served: number; gate: number }> {
  await using vault = await vaultWith(SIZE);
  await using gate = await serve([`${BIN}/peppermill-gate`], { cwd });
  const [theirs, ours] = await compare(vault.load, {
    url: `${gate.url}/auth`,
    tokens: `${cwd}/tokens`,
  });
  return { create: vault.create, served: theirs.rate, gate: ours.rate };
}

/** A Vault with so many tokens, and how many of them it made in a second. */
export async function vaultWith(size: number): Promise<Server & { load: Load; create: number }> {
  const root = crypto.randomUUID();
  const vault = await serveVault(root);
  const tokens: string[] = [];
  const start = performance.now();
  await Promise.all(Array.from({ length: 16 }, async () => {
    for (let i = 0; i < size / 16; i++) {
      const response = await fetch(`${vault.url}/v1/auth/token/create`, {
        method: "POST",
        headers: { "x-vault-token": root },
        body: JSON.stringify({ policies: ["default"], ttl: "1h" }),
      });
      tokens.push((await response.json()).auth.client_token);
    }
  }));
  const create = size / (performance.now() - start) * 1000;
  const load = { url: `${vault.url}/v1/auth/token/lookup-self`, tokens: `${WORK}/vault-tokens` };
  Deno.writeTextFileSync(load.tokens, tokens.join("\n"));
  return { ...vault, load, create };
}

/** In development mode, which keeps everything in memory. */
function serveVault(rootToken: string): Promise<Server> {
  const options = [
    `-dev-listen-address=127.0.0.1:${freePort()}`,
    "-dev-no-store-token",
    "-log-level=error",
  ];
  const env = { VAULT_DEV_ROOT_TOKEN_ID: rootToken };
  return serve([requireTool("vault"), "server", "-dev", ...options], { env }, /VAULT_ADDR='(\S+)'/);
}
