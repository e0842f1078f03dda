import { digest } from "../core/digest.ts";
import { MIGRATIONS } from "./migrations.ts";

export const OLDEST_SERVER = 18;

/** The checksum of each migration. A test holds them to the SQL, so none changes unnoticed. */
export const HISTORY = [
  "fc94964956c814b9ba1b50a98a883afd0aadcb7c995327874af4b9524f2fc4d4",
  digest("migration", MIGRATIONS[1]),
];
