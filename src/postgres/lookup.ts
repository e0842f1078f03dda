/** The verifier's read of PostgreSQL: one round trip for each group. @module */
import type { Lookup } from "../credentials/verify.ts";
import { unpackCredentials, unpackKeys } from "../sql/packed.ts";
import { within } from "../core/time.ts";
import type { Database } from "./database.ts";
import { lost } from "./errors.ts";
import { checkFormat } from "./readiness.ts";

interface Packed {
  standby: boolean;
  format: number;
  now: number;
  mark: number | null;
  liveKeys: string | null;
  foundRows: string | null;
}

/** After a failure, how long a group waits for the database to come back. */
const BRIEFLY = 100;

export function postgresLookup(database: Database): Lookup {
  let failure: unknown;
  return async (locators) => {
    try {
      if (failure) {
        await within(BRIEFLY, database.ready(), Error).catch(() => Promise.reject(failure));
      }
      const [{ standby, format, now, mark, liveKeys, foundRows }] = await database.send<Packed>(
        "SELECT * FROM peppermill.snapshot($1)",
        [locators],
      );
      // A pooler can move to a standby, which may not have the last revocation yet.
      if (standby) throw lost("the server is a standby");
      checkFormat(format);
      failure = undefined;
      const found = unpackCredentials(foundRows);
      return { now, mark: mark ?? 0, keys: unpackKeys(liveKeys), found };
    } catch (error) {
      throw failure = error;
    }
  };
}
