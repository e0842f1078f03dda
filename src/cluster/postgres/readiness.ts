/** What every process proves before it works: the server, the migrations, the schema and its role. @module */
import { FORMAT, refuseNewer } from "../../core/ledger/format.ts";
import { PeppermillError } from "../../platform/errors.ts";
import type { Login } from "../../site/site.ts";
import type { Send } from "./connection.ts";
import { lost } from "./errors.ts";
import { HISTORY, OLDEST_SERVER } from "./history.ts";
import { type Role, ROLES } from "./roles.ts";

const SETUP = "Run `peppermill-setup init`.";

/** Names resolve in the system catalog alone, so none can be shadowed, and all print in full. */
const CATALOG_ONLY = `SET LOCAL search_path = pg_catalog, pg_temp; SET LOCAL jit = off;
  SET LOCAL statement_timeout = '10s';`;

/** Each object of the schema, described in terms that a dump or an upgrade does not change. */
export const OBJECTS = `
  WITH tables AS (SELECT oid, relname, relpersistence, relrowsecurity, relhasrules FROM pg_class
    WHERE relnamespace = 'peppermill'::regnamespace AND relkind = 'r')
  SELECT 'table ' || relname AS name, concat_ws(' ', relpersistence, relrowsecurity, relhasrules,
    (SELECT string_agg(concat_ws(' ', attname, atttypid, attcollation, attnotnull), ' ' ORDER BY attnum)
      FROM pg_attribute WHERE attrelid = tables.oid AND attnum > 0 AND NOT attisdropped)) AS definition
  FROM tables
  UNION ALL SELECT 'constraint ' || conname, concat_ws(' ', contype, convalidated)
  FROM pg_constraint WHERE connamespace = 'peppermill'::regnamespace AND contype IN ('c', 'f')
  UNION ALL SELECT 'index ' || indexrelid::regclass, concat_ws(' ', indisunique, indisvalid, indkey, indpred IS NULL)
  FROM pg_index JOIN tables ON indrelid = tables.oid
  UNION ALL SELECT 'trigger ' || tgname, concat_ws(' ', relname, tgenabled, tgtype, tgattr, tgqual IS NULL, tgfoid::regproc)
  FROM pg_trigger JOIN tables ON tgrelid = tables.oid WHERE NOT tgisinternal
  UNION ALL SELECT 'function ' || proname,
    concat_ws(' ', prosecdef, proconfig, encode(sha256(convert_to(prosrc, 'UTF8')), 'hex'))
  FROM pg_proc WHERE pronamespace = 'peppermill'::regnamespace`;

/** Objects that are gone or differ from what the migrations made, and triggers that were added. */
export const DRIFT = `
  SELECT name FROM peppermill.schema_objects made FULL JOIN (${OBJECTS}) live USING (name)
  WHERE made.definition IS DISTINCT FROM live.definition COLLATE "C"
    AND (made.name IS NOT NULL OR name LIKE 'trigger %')`;

/** Objects that come with the server or with an extension are nobody's data. */
const inUserSpace = (catalog: string, namespace: string): string => `
  ${catalog}.oid >= 16384 AND NOT pg_is_other_temp_schema(${namespace})
  AND ${namespace}::regnamespace::text <> 'information_schema'
  AND NOT EXISTS (SELECT 1 FROM pg_depend
    WHERE classid = '${catalog}'::regclass AND objid = ${catalog}.oid AND deptype = 'e')`;

/** All that the current role can do in this database, however it came by the right. */
const PRIVILEGES = `
  WITH me AS (SELECT * FROM pg_roles WHERE rolname = current_user)
  SELECT power FROM me, unnest(ARRAY[rolsuper, rolcreaterole, rolcreatedb, rolreplication, rolbypassrls],
    ARRAY['SUPERUSER', 'CREATEROLE', 'CREATEDB', 'REPLICATION', 'BYPASSRLS']) attributes(held, power)
  WHERE held
  UNION ALL SELECT 'membership of ' || roleid::regrole FROM me JOIN pg_auth_members ON member = me.oid
  UNION ALL SELECT 'ownership of ' || classid::regclass || ' ' || objid FROM me JOIN pg_shdepend
    ON refclassid = 'pg_authid'::regclass AND refobjid = me.oid AND deptype = 'o'
  UNION ALL SELECT 'CREATE on the database' WHERE has_database_privilege(current_database(), 'CREATE')
  UNION ALL SELECT 'CREATE on schema ' || nspname FROM pg_namespace
  WHERE has_schema_privilege(oid, 'CREATE') AND nspname NOT LIKE 'pg\\_%temp\\_%'
  UNION ALL SELECT verb || CASE WHEN has_table_privilege(oid, verb) THEN '' ELSE
    ' (' || (SELECT string_agg(attname, ', ' ORDER BY attname) FROM pg_attribute
      WHERE attrelid = pg_class.oid AND NOT attisdropped AND attnum > 0
        AND has_column_privilege(attrelid, attnum, verb)) || ')' END || ' on ' || oid::regclass
  FROM pg_class, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'REFERENCES', 'DELETE', 'TRUNCATE',
    'TRIGGER', 'MAINTAIN']) plain, unnest(ARRAY[plain, plain || ' WITH GRANT OPTION']) verb
  WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND ${inUserSpace("pg_class", "relnamespace")}
    AND CASE WHEN plain IN ('SELECT', 'INSERT', 'UPDATE', 'REFERENCES')
      THEN has_any_column_privilege(oid, verb) ELSE has_table_privilege(oid, verb) END
  UNION ALL SELECT 'use of sequence ' || oid::regclass FROM pg_class
  WHERE CASE relkind WHEN 'S' THEN has_sequence_privilege(oid, 'USAGE, SELECT, UPDATE') END
    AND ${inUserSpace("pg_class", "relnamespace")}
  UNION ALL SELECT 'EXECUTE on ' || oid::regprocedure FROM pg_proc
  WHERE ${inUserSpace("pg_proc", "pronamespace")} AND has_function_privilege(oid, 'EXECUTE')
    AND (pronamespace = 'peppermill'::regnamespace OR prosecdef
      AND prorettype <> 'trigger'::regtype AND has_schema_privilege(pronamespace, 'USAGE'))`;

interface Server {
  version: number;
  writable: boolean;
  encoding: string;
  /** Whether this role can read the table of migrations. It is null if there is no such table. */
  readable: boolean | null;
}

/** Refuses any server but a supported, writable primary. */
export async function proveServer(send: Send): Promise<Server> {
  const [server] = await send<Server>(`${CATALOG_ONLY} SELECT
    current_setting('server_version_num')::int / 10000 AS version,
    current_setting('transaction_read_only') = 'off' AS writable,
    current_setting('server_encoding') AS encoding,
    (SELECT has_schema_privilege(relnamespace, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
      FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
      WHERE nspname = 'peppermill' AND relname = 'migrations') AS readable`);
  if (server.version < OLDEST_SERVER || server.encoding !== "UTF8") {
    throw new PeppermillError(
      "schema_mismatch",
      `This is PostgreSQL ${server.version} with the encoding ${server.encoding}.`,
      `Use PostgreSQL ${OLDEST_SERVER} or later, and a database in UTF8.`,
    );
  }
  if (!server.writable) throw lost("the server is read-only");
  return server;
}

/**
 * A `gate` only verifies, so it also serves the format before its own, and later ones that allow it.
 * An `ending` only takes access away, so no surplus of privileges may hold it up.
 */
export type Purpose = "gate" | "ending" | "any";

/** The proof resolves to the database's format. */
export function readiness(login: Login, purpose: Purpose = "any"): (send: Send) => Promise<number> {
  return async (send) => {
    const { readable } = await proveServer(send);
    if (readable === null) {
      throw new PeppermillError("not_initialized", "The database has no Peppermill schema.", SETUP);
    }
    if (!readable) throw roleMismatch(login, [], ["SELECT on peppermill.migrations"]);
    const list = (query: string) => `to_json(ARRAY(${query}))`;
    const checksRole = login !== "owner" && purpose !== "ending";
    const [{ history, drift, privileges }] = await send<Record<string, string[]>>(
      `${CATALOG_ONLY} SELECT
      ${list("SELECT checksum FROM peppermill.migrations ORDER BY version")} AS history,
      ${list(DRIFT)} AS drift, ${checksRole ? list(PRIVILEGES) : "NULL"} AS privileges`,
    );
    checkHistory(history, purpose);
    if (drift.length > 0) {
      throw new PeppermillError(
        "schema_mismatch",
        `The schema is not what the migrations made: ${firstFew(drift)}.`,
        "Undo the change. `peppermill-setup init --print-sql` shows each definition.",
      );
    }
    if (checksRole) checkPrivileges(login, privileges, history.length);
    return history.length;
  };
}

function checkHistory(history: string[], purpose: Purpose): void {
  if (purpose !== "gate") refuseNewer(history.length);
  if (history.slice(0, FORMAT).some((checksum, i) => checksum !== HISTORY[i])) {
    throw new PeppermillError(
      "schema_mismatch",
      "The database has other migrations than this release.",
      "Use the release that made it.",
    );
  }
  const oldest = purpose === "any" ? FORMAT : FORMAT - 1;
  if (history.length >= oldest) return;
  throw new PeppermillError(
    "schema_mismatch",
    `The database has format ${history.length}, and lacks migrations: this needs format ${oldest}.`,
    SETUP,
  );
}

/** Too much fails like too little. This release cannot judge the grants inside another format. */
function checkPrivileges(role: Role, held: string[], format: number): void {
  const due = format === FORMAT
    ? Object.entries(ROLES[role]).flatMap(([object, verbs]) =>
      verbs.map((verb) => `${verb} on peppermill.${object}`)
    )
    : held.filter((privilege) => / on peppermill\./.test(privilege));
  const surplus = held.filter((privilege) => !due.includes(privilege));
  const lacking = due.filter((privilege) => !held.includes(privilege));
  if (surplus.length + lacking.length > 0) throw roleMismatch(role, surplus, lacking);
}

function roleMismatch(login: Login, surplus: string[], lacking: string[]): PeppermillError {
  return new PeppermillError(
    "role_mismatch",
    `The role in ${login}.url is not as its contract says.` +
      (surplus.length > 0 ? ` It must not have ${firstFew(surplus)}.` : "") +
      (lacking.length > 0 ? ` It lacks ${firstFew(lacking)}.` : ""),
    "`peppermill-setup init` resets the grants in Peppermill's schema. Revoke anything else by " +
      "hand, from the role or from PUBLIC.",
  );
}

function firstFew(items: string[]): string {
  return items.slice(0, 5).join(", ") + (items.length > 5 ? ` and ${items.length - 5} more` : "");
}
