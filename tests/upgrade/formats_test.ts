import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { checkOut, RELEASED } from "../../scripts/lib/released.ts";
import { FORMAT } from "../../src/core/ledger/format.ts";
import { MIGRATIONS as POSTGRES } from "../../src/cluster/setup/adapters/migrations.ts";
import { MIGRATIONS as SQLITE } from "../../src/core/sqlite/migrations.ts";
import { scratch, sh } from "../kit/process.ts";

/** Where each release kept the two lists. */
const LISTS = { 1: ["sqlite/schema.ts", "postgres/schema/schema.ts"] };

Deno.test("every released migration is, to the byte, what its release ran", async () => {
  assert.deepEqual([SQLITE.length, POSTGRES.length], [FORMAT, FORMAT]);
  const digestOf = (text) => createHash("sha256").update(text).digest("hex");
  for (const format of Object.keys(RELEASED)) {
    const cwd = checkOut(format, scratch());
    for (const [i, ours] of [SQLITE, POSTGRES].entries()) {
      const code = `import { MIGRATIONS } from "./src/${
        LISTS[format][i]
      }"; console.log(JSON.stringify(MIGRATIONS))`;
      const theirs = JSON.parse(await sh(`deno eval '${code}'`, { cwd }));
      assert.deepEqual(ours.slice(0, format).map(digestOf), theirs.map(digestOf));
    }
  }
});
