/** The owner's work: the schema, the roles and their connection files. @module */
import { refuseNewer } from "../../../core/ledger/format.ts";
import { auditAs, bestTime } from "../../../core/ledger/mutation.ts";
import { ledger } from "../../../core/sql/ledger.ts";
import { digest } from "../../../platform/digest.ts";
import { PeppermillError } from "../../../platform/errors.ts";
import { lockFolder, lookAt, publish, replace } from "../../../platform/files.ts";
import { newId, randomText } from "../../../platform/ids.ts";
import type { ClusterSite } from "../../../site/site.ts";
import type { Send } from "../../postgres/connection.ts";
import { Database } from "../../postgres/database.ts";
import { DRIFT, OBJECTS, proveServer, readiness } from "../../postgres/readiness.ts";
import { type Role, ROLE_NAMES, roleName, ROLES } from "../../postgres/roles.ts";
import { transact } from "../../postgres/store.ts";
import { formatUrl, readTarget, type Target, urlPath } from "../../postgres/url.ts";
import { MIGRATIONS } from "./migrations.ts";
import { scramVerifier } from "./scram.ts";

/** The advisory lock that keeps other runs of the script out: "pmis". */
const SETUP_LOCK = 0x706d6973;

export interface RoleReport {
  role: Role;
  name: string;
  state: "created" | "existing";
  /** Null where the role was made from another folder, which has its password. */
  file: string | null;
}

/** Safe to repeat, from any folder: it never setUpStatements the password of a role that exists. */
export async function setUp(site: ClusterSite): Promise<{ migrated: number; roles: RoleReport[] }> {
  const owner = readTarget(site, "owner");
  await using database = new Database(site, "owner", { prove: proveOwner });
  return await database.session(async (send) => {
    await send(begin(site));
    const format = await formatOf(send);
    refuseNewer(format);
    const names = ROLE_NAMES.map((role) => nameOf(role, owner));
    const existing = await send<{ name: string }>(
      "SELECT rolname AS name FROM pg_roles WHERE rolname = ANY($1)",
      [names],
    );
    const isNew = (role: Role) => !existing.some(({ name }) => name === nameOf(role, owner));
    const logins = loginsFor(site, owner, ROLE_NAMES.filter(isNew));
    // A crash between here and the commit leaves files whose passwords the next run uses.
    await send(await setUpStatements(owner, logins));
    await readiness("owner")(send);
    await send("COMMIT");
    const roles = ROLE_NAMES.map((role, i): RoleReport => ({
      role,
      name: names[i],
      state: isNew(role) ? "created" : "existing",
      file: lookAt(urlPath(site, role)) ? urlPath(site, role) : null,
    }));
    return { migrated: MIGRATIONS.length - format, roles };
  });
}

/** Gives the same work as a script for somebody else. It writes the files, and connects to nothing. */
export async function setUpScript(site: ClusterSite): Promise<string> {
  const owner = readTarget(site, "owner");
  return `${begin(site)}\n${await setUpStatements(
    owner,
    loginsFor(site, owner, ROLE_NAMES),
  )}\nCOMMIT;\n`;
}

/** Gives a role a new password. Connections that are open stay so. */
export async function resetPassword(site: ClusterSite, actor: string, role: Role): Promise<string> {
  const login = newLogin(role, readTarget(site, "owner"));
  await using database = new Database(site, "owner");
  using _ = lockFolder(site.folders.config);
  const verifier = await scramVerifier(login.password);
  await transact(database, "shared", async (db) => {
    await db.send(`ALTER ROLE ${identifier(login.user)} PASSWORD '${verifier}'`);
    const audit = auditAs(ledger(db), { actor }, await bestTime(db), newId());
    await audit([{ action: "role.password", detail: { role } }]);
  });
  // A crash here leaves a password that nobody has. Running it again makes another.
  replace(site.folders.config, `${role}.url`, fileOf(login));
  return urlPath(site, role);
}

/** Checks only the server, because the schema may not be there yet. */
async function proveOwner(send: Send): Promise<number> {
  await proveServer(send);
  return 0;
}

async function formatOf(send: Send): Promise<number> {
  const [{ there }] = await send<{ there: unknown }>("SELECT to_regclass('migrations') AS there");
  return there ? (await send("SELECT version FROM migrations")).length : 0;
}

function begin({ postgres }: ClusterSite): string {
  return `BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL lock_timeout = ${postgres.timeout}; SET LOCAL synchronous_commit = on;
SET LOCAL search_path = peppermill, pg_temp; SET LOCAL client_min_messages = warning;
SELECT pg_advisory_xact_lock(${SETUP_LOCK});`;
}

async function setUpStatements(owner: Target, logins: Target[]): Promise<string> {
  const everyone = ROLE_NAMES.map((role) => identifier(nameOf(role, owner))).join(", ");
  return [
    when("to_regnamespace('peppermill') IS NULL", "CREATE SCHEMA peppermill;"),
    "CREATE TABLE IF NOT EXISTS migrations (version bigint PRIMARY KEY, checksum text NOT NULL);",
    "CREATE TABLE IF NOT EXISTS schema_objects (name text PRIMARY KEY, definition text NOT NULL);",
    when(
      `EXISTS (SELECT 1 FROM migrations WHERE version > ${MIGRATIONS.length})`,
      "RAISE 'the database was made by a newer release';",
    ),
    ...MIGRATIONS.map(migration),
    ...await Promise.all(logins.map(createRole)),
    `REVOKE ALL ON SCHEMA peppermill FROM PUBLIC, ${everyone};`,
    ...["TABLES", "SEQUENCES", "FUNCTIONS"].map((kind) =>
      `REVOKE ALL ON ALL ${kind} IN SCHEMA peppermill FROM PUBLIC, ${everyone} CASCADE;`
    ),
    `GRANT CONNECT ON DATABASE ${identifier(owner.database)} TO ${everyone};`,
    `GRANT USAGE ON SCHEMA peppermill TO ${everyone};`,
    ...ROLE_NAMES.flatMap((role) =>
      Object.entries(ROLES[role]).map(([object, verbs]) =>
        `GRANT ${verbs.join(", ")} ON ${object.includes("(") ? "FUNCTION " : ""}${object} ` +
        `TO ${identifier(nameOf(role, owner))};`
      )
    ),
  ].join("\n");
}

/** Applies a migration once, and records its objects for readiness. It refuses a schema that drifted. */
function migration(statements: string, index: number): string {
  return when(
    `NOT EXISTS (SELECT 1 FROM migrations WHERE version = ${index + 1})`,
    `SET LOCAL search_path = pg_catalog, pg_temp;
    IF EXISTS (${DRIFT}) THEN RAISE 'the schema is not what the migrations made'; END IF;
    SET LOCAL search_path = peppermill, pg_temp;
    ${statements}
    INSERT INTO migrations VALUES (${index + 1}, '${digest("migration", statements)}');
    DELETE FROM schema_objects;
    SET LOCAL search_path = pg_catalog, pg_temp;
    INSERT INTO peppermill.schema_objects ${OBJECTS};
    SET LOCAL search_path = peppermill, pg_temp;`,
  );
}

/** The server gets a verifier, so the password is in no log and in no printed script. */
async function createRole({ user, password }: Target): Promise<string> {
  return when(
    `to_regrole('${identifier(user)}') IS NULL`,
    `CREATE ROLE ${identifier(user)} LOGIN PASSWORD '${await scramVerifier(password)}';
    ALTER ROLE ${identifier(user)} SET default_transaction_isolation = 'read committed';`,
  );
}

function when(condition: string, statements: string): string {
  return `DO $do$ BEGIN IF ${condition} THEN\n${statements}\nEND IF; END $do$;`;
}

/** Writes the files that are missing, and gives the login that each of these roles has in its own. */
function loginsFor(site: ClusterSite, owner: Target, roles: Role[]): Target[] {
  using _ = lockFolder(site.folders.config);
  return roles.map((role) => {
    const login = newLogin(role, owner);
    publish(site.folders.config, `${role}.url`, fileOf(login));
    return { ...login, password: readTarget(site, role).password };
  });
}

function newLogin(role: Role, owner: Target): Target {
  return { ...owner, user: nameOf(role, owner), password: randomText(43) };
}

function fileOf(login: Target): Uint8Array {
  return new TextEncoder().encode(`${formatUrl(login)}\n`);
}

/** A role's name includes the database's, and PostgreSQL cuts names at 63 bytes. */
function nameOf(role: Role, { database }: Target): string {
  if (/^[\w.-]{1,32}$/.test(database)) return roleName(role, database);
  throw new PeppermillError(
    "invalid_input",
    "The database's name must be up to 32 ASCII letters, digits and . _ -",
  );
}

/** Only for names that `nameOf` has checked. */
function identifier(name: string): string {
  return `"${name}"`;
}
