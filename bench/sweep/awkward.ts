/**
 * Fills the working directory with a home that nothing was tuned to, of as many credentials as its
 * argument says. It leaves their tokens in `tokens`, and in `deep` the ID of one with a long history.
 * @module
 */
import { openCredentials } from "../../src/library/credentials.ts";
import { deliveryDigest, openRollovers } from "../../src/library/rollover.ts";
import { shell } from "../kit.ts";

const size = Number(Deno.args[0]);
const scopes = Array.from({ length: 32 }, (_, i) => `https://api.example.com/scope/${i}`);
const subject = (i: number) => `user:${"Müller-Lüdenscheidt/".repeat(9)}${i * 7919 % size}`;

async function feed(command: string, count: number, row: (i: number) => object): Promise<void> {
  const lines = Array.from({ length: count }, (_, i) => JSON.stringify(row(i)));
  Deno.writeTextFileSync("input", `${lines.join("\n")}\n`);
  await shell(`peppermill ${command} < input > output`);
}

// Three keys that nothing uses, for the GC, and five that share the credentials.
await shell("peppermill init; for i in 1 2; do peppermill key rotate; done");
for (let key = 0; key < 5; key++) {
  await shell("peppermill key rotate");
  // A tenth belong to one subject, and a fifth are imported.
  await feed("credential issue --batch", size * 0.16, (i) => ({
    subject: i % 8 === 0 ? "api_app:big" : subject(5 * i + key),
    scopes,
    rate: "999999999/h",
  }));
  await shell("grep -o 'pmill_[^\"]*' output >> all");
  await feed("import keys", size * 0.04, (i) => ({
    subject: subject(5 * i + key),
    key: `sk_${crypto.randomUUID()}`,
    scopes,
  }));
  await shell("grep -o 'sk_[^\"]*' input >> all");
}
await shell("shuf all > tokens; rm all input output");

using credentials = openCredentials(".");
using rollovers = openRollovers(".");
const { credentialId } = await credentials.issue({ subject: "user:deep", scopes });
for (let i = 0; i < size / 10; i++) await credentials.rotate(credentialId);
Deno.writeTextFileSync("deep", credentialId);
for (let i = 0; i < size / 100; i++) {
  const { rolloverId, path } = await rollovers.deliver({ subject: `agent:${i}` });
  await rollovers.acknowledge(rolloverId, deliveryDigest(Deno.readTextFileSync(path!)));
  await credentials.disable(`agent:${i}`);
}
