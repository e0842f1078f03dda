import type { Finding } from "../../core/status/finding.ts";
import type { Database } from "./database.ts";

/** Settings of the server under which an acknowledged revocation can be lost. */
export async function* checkDurability(database: Database): AsyncGenerator<Finding> {
  const [{ fsync, standbys }] = await database.send<Record<string, string>>(`SELECT
    current_setting('fsync') AS fsync, current_setting('synchronous_standby_names') AS standbys`);
  if (fsync !== "on") {
    yield {
      level: "warning",
      code: "fsync_off",
      message: "PostgreSQL does not sync its disk, so a power cut can undo revocations.",
      fix: "Set `fsync = on` on the server.",
    };
  }
  if (!standbys && database.site.postgres.hosts!.length > 1) {
    yield {
      level: "warning",
      code: "no_synchronous_standby",
      message: "No standby is synchronous, so a failover can undo revocations.",
      fix: "Set `synchronous_standby_names` on the primary.",
    };
  }
}

/** Reads the tables that verification reads, which fails on a damaged page. */
export async function checkRows(database: Database): Promise<Finding[]> {
  await database.send(`SELECT (SELECT sum(length(digest)) FROM peppermill.credentials),
    (SELECT sum(length(credential_id)) FROM peppermill.locators)`);
  return [];
}
