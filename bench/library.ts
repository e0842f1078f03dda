/** The library's rates, as JSON. Arguments: a home with a `tokens` file, and seconds. @module */
import { openHome } from "../src/library/verify.ts";
import { callsPerSecond } from "./rate.ts";

const [folder, seconds] = Deno.args;
const tokens = Deno.readTextFileSync(`${folder}/tokens`).trim().split("\n");
await using home = openHome(folder, { recordUse: true });

async function verify(i: number): Promise<void> {
  const { ok } = await home.verify(tokens[i % tokens.length], { scopes: ["read"] });
  if (!ok) throw new Error("The library refused a valid token.");
}
const serial = await callsPerSecond(verify, 1, +seconds);
console.log(JSON.stringify({ serial, concurrent: await callsPerSecond(verify, 64, +seconds) }));
