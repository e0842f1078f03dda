import assert from "node:assert/strict";
import { withPostgres } from "../../kit/cluster.ts";
import { FILE, withWorker } from "../../kit/workers.ts";
import { holdLock } from "../../kit/resident.ts";

const test = withPostgres();

test("a delivery behind a held file lock gives up, and names the lock", async (server) => {
  const home = await withWorker(server);
  const line = `deliver issue worker:b --file ${FILE}.b`;
  {
    using _ = holdLock(home.path("stages"));
    assert.match(await home.fails(line, 4, "store_busy"), /lock on \S*stages for 10 seconds/);
  }
  assert.equal((await home.ok(line)).state, "published");
});
