import { permanent } from "../../sql/schema/dialect.ts";
import { postgres } from "./dialect.ts";

const { table, refuse } = postgres;

export const PACKAGES = [
  table(
    "package_installs",
    `plan_id TEXT PRIMARY KEY REFERENCES package_consumptions,
    project_id TEXT NOT NULL,
    name TEXT NOT NULL,
    generation INTEGER NOT NULL,
    lock TEXT NOT NULL,
    previous TEXT,
    state TEXT NOT NULL,
    evidence TEXT,
    verified_at INTEGER,
    reason TEXT,
    created_at INTEGER NOT NULL,
    attempted_at INTEGER NOT NULL`,
  ),
  `CREATE UNIQUE INDEX one_open_install ON package_installs (project_id, name)
    WHERE state IN ('queued', 'staged', 'activating');
  CREATE UNIQUE INDEX one_install_a_generation ON package_installs (project_id, name, generation)
    WHERE state = 'active';`,
  permanent(postgres, "package_installs"),
  refuse(
    "installs_start_queued",
    "INSERT ON package_installs",
    "NEW.state NOT IN ('queued', 'failed')",
  ),
  refuse(
    "installs_only_move_forward",
    "UPDATE ON package_installs",
    `OLD.state IN ('active', 'failed') OR NEW.state NOT IN (OLD.state, 'failed',
      CASE OLD.state WHEN 'queued' THEN 'staged' WHEN 'staged' THEN 'activating' ELSE 'active' END)`,
  ),
];
