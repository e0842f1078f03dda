import type { Dialect } from "../sql/schema/dialect.ts";
import { schema } from "../sql/schema/schema.ts";

const sqlite: Dialect = {
  table: (name, columns) =>
    `CREATE TABLE ${name} (${columns}) STRICT${/^seq /.test(columns) ? "" : ", WITHOUT ROWID"};`,
  refuse: (name, event, when = "true") =>
    `CREATE TRIGGER ${name} BEFORE ${event} WHEN ${when}
      BEGIN SELECT raise(ABORT, '${name.replaceAll("_", " ")}'); END;`,
  after: (name, event, body) => `CREATE TRIGGER ${name} AFTER ${event} BEGIN ${body} END;`,
};

/** In order. One that was released never changes. */
export const MIGRATIONS = [schema(sqlite)];
