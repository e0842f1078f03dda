import type { Dialect } from "../../sql/schema/dialect.ts";

/** With the owner's rights, so that no role needs to write the tables of current state. */
export const AS_OWNER = "SECURITY DEFINER SET search_path = peppermill, pg_temp";

export function trigger(name: string, timing: string, each: string, body: string): string {
  return `CREATE FUNCTION ${name}() RETURNS trigger LANGUAGE plpgsql ${AS_OWNER}
    AS $$ BEGIN ${body} RETURN coalesce(NEW, OLD); END $$;
  CREATE TRIGGER ${name} ${timing} ${each} EXECUTE FUNCTION ${name}();`;
}

export const postgres: Dialect = {
  table(name, columns) {
    const typed = columns.replace(/^seq INTEGER/, "seq bigint GENERATED ALWAYS AS IDENTITY")
      .replaceAll("INTEGER", "bigint")
      // Byte order, as in SQLite. It is also the fastest, and no system upgrade changes it.
      .replaceAll("TEXT", 'text COLLATE "C"');
    return `CREATE TABLE ${name} (${typed});`;
  },
  refuse(name, event, when) {
    if (when) {
      const check = `IF (${when}) THEN RAISE '${name.replaceAll("_", " ")}'; END IF;`;
      return trigger(name, `BEFORE ${event}`, "FOR EACH ROW", check);
    }
    const events = event.replace("DELETE", "DELETE OR TRUNCATE");
    return `CREATE TRIGGER ${name} BEFORE ${events} EXECUTE FUNCTION refuse();`;
  },
  after: (name, event, body) => trigger(name, `AFTER ${event}`, "FOR EACH ROW", body),
};
