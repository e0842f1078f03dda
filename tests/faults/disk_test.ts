import assert from "node:assert/strict";
import { findTool } from "../../scripts/lib/tools.ts";
import { build, Home } from "../kit/home.ts";
import { testWith } from "../kit/process.ts";
import { FOLDERS } from "./harness.ts";
import { checkAfter, copyOf, SCENARIOS, setUp } from "./scenarios.ts";

/** Mounts a small tmpfs on the folder until disposed of. */
async function smallDisk(home, folder) {
  await home.sh(`mkdir ${folder}; mount -t tmpfs -o size=1m,mode=700 tmpfs ${folder}`);
  return {
    fill: (spare = 0) =>
      home.sh(
        `head -c 2M /dev/zero > ${folder}/filler 2>/dev/null || truncate -s -${spare}K ${folder}/filler`,
      ),
    free: () => home.sh(`rm ${folder}/filler`),
    [Symbol.asyncDispose]: () => home.sh(`umount ${folder}`),
  };
}

for (const name of Object.keys(SCENARIOS)) {
  testWith(["mounts", "faketime"], `${name} survives a full disk under each folder`, async () => {
    const story = await setUp(name);
    // With 40 KiB to spare the database opens, and fails part of the way through a commit.
    for (const [folder, spare] of [...FOLDERS.map((folder) => [folder, 0]), ["state", 40]]) {
      const home = new Home();
      await using disk = await smallDisk(home, folder);
      await copyOf(story, home);
      await disk.fill(spare);
      const run = await home.run(`${story.line} --json`, story.stdin);
      assert.equal(
        run.code && JSON.parse(run.stderr).error.code,
        story.writes.includes(folder) ? "storage_full" : 0,
        `${folder}: ${run.stderr}`,
      );
      await disk.free();
      await checkAfter(home, story, run);
    }
  });
}

testWith(
  ["mounts"],
  "a gate keeps verifying, and can start, while the disks of state and usage are full",
  async () => {
    const home = new Home();
    await using state = await smallDisk(home, "state");
    await using usage = await smallDisk(home, "usage");
    await home.ok("init");
    const { token } = await home.issue();
    const running = await home.gate();
    await Promise.all([state.fill(), usage.fill()]);
    assert.equal(await running.status(token), 200);
    assert.equal((await running.stop()).code, 0);
    assert.match(running.stderr, /"reason":"usage","code":"storage_full"/);
    await using restarted = await home.gate();
    assert.equal(await restarted.status(token), 200);
  },
);

testWith(["strace"], "broken locking is named, and no pepper is half activated", async () => {
  for (const journal of ["wal", "rollback"]) {
    const home = new Home({ bin: build({ sqlite: { journal } }) });
    const broken = (
      call,
      ...paths
    ) => [
      findTool("strace"),
      "-o",
      "/dev/null",
      ...paths.flatMap((path) => ["-P", home.path(path)]),
      "-e",
      `inject=${call}:error=ENOSYS`,
    ];
    await home.sh("mkdir -m 700 state");
    assert.match(
      (await home.run("init", undefined, broken("flock", "state"))).stderr,
      /Locking is broken/,
    );
    await home.ok("init");
    assert.match(
      (await home.run("key rotate", undefined, broken("fcntl", "state/peppermill.db"))).stderr,
      /locking is broken/,
    );
    assert.deepEqual(await home.states(), ["active"]);
    assert.equal(home.list("keyring").length, 1);
  }
});

testWith(
  ["mounts"],
  "a gate that first starts on a full disk verifies, and misses no later change",
  async () => {
    const home = new Home();
    await using state = await smallDisk(home, "state");
    await home.ok("init");
    const { token, credentialId } = await home.issue();
    assert.deepEqual(home.list("state"), ["peppermill.db"]);
    await state.fill();
    await using gate = await home.gate();
    assert.equal(await gate.status(token), 200);
    assert.equal((await gate.get("/readyz")).status, 200);
    await state.free();
    await home.ok(`credential revoke ${credentialId}`);
    assert.equal(await gate.status(token), 401);
  },
);
