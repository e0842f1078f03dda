/** The migrations of a cluster: the common schema, and what only a cluster has. @module */
import { schema } from "../../sql/schema/schema.ts";
import { APPROVALS } from "./approvals.ts";
import { DELIVERIES } from "./deliveries.ts";
import { postgres, trigger } from "./dialect.ts";
import { GATES } from "./gates.ts";
import { OUTPUTS } from "./outputs.ts";
import { PACKAGES } from "./packages.ts";

const { table } = postgres;

const BASICS = `
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
  AS $$ BEGIN RAISE '%', replace(TG_NAME, '_', ' '); END $$;
CREATE FUNCTION now_ms() RETURNS bigint LANGUAGE sql
  AS $$ SELECT CAST(floor(1000 * date_part('epoch', clock_timestamp())) AS bigint) $$;`;

const WRITERS = [
  // Writers lock this table. A replay also counts here, so that its commit waits for a standby.
  table("turn", "replays INTEGER NOT NULL"),
  "INSERT INTO turn VALUES (0);",

  // By which a process whose COMMIT got no reply tells its own mutation from another's retry.
  "ALTER TABLE mutations ADD attempt text;",

  // The last event's time, to the minute. Reading the log's end would put all writers in conflict.
  // Many roles append events, so one that is dated far from the server's clock moves nothing.
  table("clock", "mark INTEGER"),
  "INSERT INTO clock VALUES (NULL);",
  trigger(
    "move_mark",
    "AFTER INSERT ON audit",
    "REFERENCING NEW TABLE AS added",
    `UPDATE clock SET mark = latest FROM (SELECT max(at) AS latest FROM added) event
      WHERE abs(latest - coalesce(mark, 0)) > 60000 AND latest - now_ms() BETWEEN -86400000 AND 60000;`,
  ),
];

/** In order. One that was released never changes. */
export const MIGRATIONS = [
  [BASICS, schema(postgres), WRITERS, GATES, DELIVERIES, APPROVALS, PACKAGES, OUTPUTS].flat().join(
    "\n",
  ),
];
