import type { DestructionTx } from "../ledger/destruction.ts";
import { type Connection, first, raw, run, sql } from "./query.ts";

export function destructions(
  db: Connection,
  name: "destructions" | "output_destructions",
): DestructionTx["destructions"] {
  const table = raw(name);
  return {
    get: (keyId) => first(db, sql`SELECT * FROM ${table} WHERE key_id = ${keyId}`),
    open: () => first(db, sql`SELECT * FROM ${table} WHERE completed_at IS NULL`),
    prepare: (row) => db.insert(name, ["keyId", "terms", "preparedAt"], [row]),
    complete: (keyId, proof, at) =>
      run(
        db,
        sql`UPDATE ${table} SET completed_at = ${at}, proof = ${proof} WHERE key_id = ${keyId}`,
      ),
  };
}
