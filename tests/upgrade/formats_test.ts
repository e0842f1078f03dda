import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { checkOut, RELEASED } from "../../scripts/lib/released.ts";
import { FORMAT } from "../../src/core/ledger/format.ts";
import { MIGRATIONS as POSTGRES } from "../../src/cluster/setup/adapters/migrations.ts";
import { PACKED_CREDENTIAL, PACKED_KEY } from "../../src/core/sql/packed.ts";
import { MIGRATIONS as SQLITE } from "../../src/core/sqlite/migrations.ts";
import { scratch, sh } from "../kit/process.ts";

/** Where each release kept the two lists. */
const LISTS = { 1: ["sqlite/schema.ts", "postgres/schema/schema.ts"] };

Deno.test("PostgreSQL's look-up packs the columns that are unpacked, in the same order", () => {
  const lookUp = POSTGRES.findLast((text) => text.includes("FUNCTION look_up("))
    .replace(/\s+/g, " ").replaceAll("E'\\t'", "'\t'").replace("wanted.position - 1", "wanted.key");
  for (const { sql } of [PACKED_KEY, PACKED_CREDENTIAL]) assert.ok(lookUp.includes(sql), sql);
});

Deno.test("every released migration is, to the byte, what its release ran", async () => {
  assert.equal(SQLITE.length, FORMAT);
  assert.equal(POSTGRES.length, FORMAT);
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
