import { freePort, type Server, spawn } from "./process.ts";
import { ROOT } from "./task.ts";

/** Starts provider.js, and gives its issuer and its published keys. */
export async function startProvider(
  certificates: string,
): Promise<Server & { issuer: string; jwks: string }> {
  const port = freePort();
  const server = spawn([
    Deno.execPath(),
    "run",
    "-A",
    "scripts/lib/provider.js",
    `${port}`,
    certificates,
  ], { cwd: ROOT });
  await server.waitFor(/Listening/);
  const issuer = `https://127.0.0.1:${port}`;
  using client = Deno.createHttpClient({
    caCerts: [Deno.readTextFileSync(`${certificates}/ca.pem`)],
  });
  return Object.assign(server, {
    issuer,
    jwks: await (await fetch(`${issuer}/jwks`, { client })).text(),
  });
}
