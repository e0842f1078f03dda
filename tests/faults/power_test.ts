import assert from "node:assert/strict";
import { dirname } from "node:path";
import { bundle } from "../../scripts/lib/bundle.ts";
import { parseSite } from "../../src/site/schema.ts";
import { ROOT } from "../../scripts/lib/task.ts";
import { build } from "../kit/home.ts";
import { scratch, sh, testWith } from "../kit/process.ts";
import { CHANGES, cutPower, sweep, traced } from "./harness.ts";
import { copyOf, SCENARIOS, setUp } from "./scenarios.ts";

const NEEDS = ["strace", "faketime"];

for (const name of Object.keys(SCENARIOS)) {
  testWith([...NEEDS, "mounts"], `${name} survives a power cut at every sync`, async (t) => {
    console.log(`${t.name}: ${await cutPower(await setUp(name))} points`);
  });
}

/** ext4 saves a new name with the file's own sync, which other file systems need not. */
async function checkOrder(story) {
  const { trace } = await traced(await copyOf(story), story, CHANGES);
  const unsynced = new Set();
  for (const { call, text } of trace) {
    const [, folder, file] = /[<"](keyring|backup|outbox)(\/[^>"]*)?[>"]/.exec(text) ?? [];
    const commits = /^f(data)?sync\(\d+<state\/.*-wal/.test(text);
    if (commits || /^write\(1</.test(text)) {
      assert.deepEqual([...unsynced], [], `unsynced at ${text}`);
    }
    if (!folder || call.startsWith("mkdir")) continue;
    if (call.startsWith("link")) assert.ok(!unsynced.has(folder + file), `unsynced at ${text}`);
    if (call === "fsync") unsynced.delete(folder + (file ?? ""));
    else unsynced.add(call === "write" ? folder + file : dirname(folder + file));
  }
}

testWith(
  NEEDS,
  "each file is synced before it is linked, and each folder before the next commit",
  async () => {
    for (const name of Object.keys(SCENARIOS)) await checkOrder(await setUp(name));
  },
);

/** The executables, built from a copy of the source in which `from` has become `to`. */
async function sabotaged(name, file, from, to) {
  const root = scratch();
  await sh(`cp -r deno.json deno.lock cli src ${root}`, { cwd: ROOT });
  const source = Deno.readTextFileSync(`${root}/${file}`);
  assert.ok(source.includes(from));
  Deno.writeTextFileSync(`${root}/${file}`, source.replace(from, to));
  return build({}, { [name]: bundle(name, parseSite({}), root) });
}

testWith([...NEEDS, "mounts"], "the harness fails when a file's fsync is taken out", async () => {
  const bin = await sabotaged("peppermill", "src/platform/files.ts", "file.syncSync();", "");
  await assert.rejects(cutPower(await setUp("key rotate", bin)), /After a fault/);
});

testWith(NEEDS, "the harness fails when a folder's fsync is taken out", async () => {
  const bin = await sabotaged("peppermill", "src/platform/files.ts", "handle.syncSync();", "");
  await assert.rejects(checkOrder(await setUp("key rotate", bin)), /unsynced/);
});

testWith(NEEDS, "the harness fails when deleting is put before preparing", async () => {
  const prepare = "const mutation = {";
  const bin = await sabotaged(
    "peppermill-gc",
    "src/core/ledger/destruction.ts",
    prepare,
    `await store.read(async (tx) => await tx.destructions.get(keyId) ?? plan.permit(tx, Date.now()));
    await plan.erase("keyring"); plan.permit = () => {}; ${prepare}`,
  );
  await assert.rejects(
    sweep(await setUp("peppermill-gc key", bin), "signal=KILL"),
    /After a fault at fsync.*keyring/,
  );
});
