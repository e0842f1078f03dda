// better-auth's API key plugin on SQLite, in a process and with a lock file of its own.
// Arguments: a folder, the number of keys, seconds. It prints its rates as JSON.
import { DatabaseSync } from "node:sqlite";
import { apiKey } from "@better-auth/api-key";
import { betterAuth } from "better-auth";
import { getMigrations } from "better-auth/db/migration";
import { callsPerSecond } from "../rate.ts";

const [folder, count, seconds] = Deno.args;
const database = new DatabaseSync(`${folder}/better-auth.db`);
database.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL");
const options = {
  database,
  baseURL: "http://127.0.0.1",
  secret: crypto.randomUUID(),
  emailAndPassword: { enabled: true },
  telemetry: { enabled: false },
  plugins: [apiKey({ rateLimit: { enabled: false } })],
};
await (await getMigrations(options)).runMigrations();
const { api } = betterAuth(options);
const account = { name: "bench", email: "bench@example.com", password: crypto.randomUUID() };
const { user } = await api.signUpEmail({ body: account });

const keys = [];
const start = performance.now();
while (keys.length < +count) keys.push((await api.createApiKey({ body: { userId: user.id } })).key);
const create = keys.length / (performance.now() - start) * 1000;

// Verification writes to the key's row. Not syncing those writes favours the peer.
database.exec("PRAGMA synchronous = NORMAL");
async function verify(i) {
  const { valid } = await api.verifyApiKey({ body: { key: keys[i % keys.length] } });
  if (!valid) throw new Error("better-auth refused its own key");
}
const serial = await callsPerSecond(verify, 1, +seconds);
const concurrent = await callsPerSecond(verify, 64, +seconds);
console.log(JSON.stringify({ create, serial, concurrent }));
