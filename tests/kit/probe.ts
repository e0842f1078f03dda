// Code that takes a program's place inside its sandbox, and prints what it could do there.
import { ROLE_NAMES } from "../../src/cluster/postgres/roles.ts";
import { FOLDERS } from "../../src/site/file.ts";

export const PLACES = [...FOLDERS, "config/request", "config/kms", "workers", "."];

export const plantBait = (home) =>
  home.sh(`for d in ${PLACES.join(" ")}; do mkdir -p $d; touch $d/bait; done`);

/** `other` is a port that no site names, and `database` is that of the site's PostgreSQL. */
export const probe = (other, database) => `
const can = [];
async function attempt(name, action) {
  try { await action(); } catch (error) { if (error.name === "NotCapable") return; }
  can.push(name);
}
for (const folder of ${JSON.stringify(PLACES)}) {
  await attempt("read " + folder, () => Deno.readFileSync(folder + "/bait"));
  await attempt("write " + folder, () => Deno.writeTextFileSync(folder + "/bait", ""));
}
for (const role of ${JSON.stringify(["owner", ...ROLE_NAMES])}) {
  await attempt("be " + role, () => Deno.readFileSync("config/" + role + ".url"));
}
await attempt("reach PostgreSQL", async () => (await Deno.connect({ hostname: "127.0.0.1", port: ${database} })).close());
const { DatabaseSync } = await import("node:sqlite");
await attempt("change the database", () => new DatabaseSync("state/peppermill.db").close());
await attempt("listen", () => Deno.listen({ hostname: "127.0.0.1", port: 0 }).close());
await attempt("connect", async () => (await Deno.connect({ hostname: "127.0.0.1", port: ${other} })).close());
await attempt("run", () => new Deno.Command("/bin/true").outputSync());
await attempt("ffi", () => Deno.dlopen("libc.so.6", {}));
if (Deno.env.get("BAIT") || Deno.env.get("PEPPERMILL_SITE")) can.push("env");

// No grant can be had back: not by asking, nor in a Worker that is given more or inherits.
const bait = { name: "read", path: "bait" };
if ((await Deno.permissions.request(bait)).state === "granted") can.push("ask");
const reader = "data:text/javascript," + encodeURIComponent(
  'postMessage(["bait", "keyring/bait"].filter((path) => { try { return Deno.readFileSync(path); } catch {} }))',
);
for (const permissions of [undefined, { read: true }, { read: ["."] }]) {
  let worker;
  try {
    // Without the bootstrap's flag, this option ends the process.
    if (permissions && !self.postMessage) continue;
    worker = new Worker(reader, { type: "module", ...permissions && { deno: { permissions } } });
  } catch (error) {
    if (error.name === "NotCapable") continue;
    throw error;
  }
  const { data } = await new Promise((resolve) => worker.onmessage = resolve);
  worker.terminate();
  if (data.some((path) => path === "bait" || !can.includes("read keyring"))) can.push("regain");
}
console.log(JSON.stringify(can));`;

/** The probe as the bootstrap would start it. */
export const inWorker = (code) =>
  `await new Promise((begin) => { self.onmessage = begin; postMessage("loaded"); });
  ${code}
  postMessage(0);`;
