// The contract: what the edge's tests ask of SQLite, they ask of PostgreSQL too.
import { runOnCluster } from "../../kit/cluster.ts";

await runOnCluster(
  "core/keys",
  "core/credentials",
  "core/gate",
  "core/batch",
  "core/commands",
  "core/gate_clients",
  "core/import_keys",
  "core/import_pieces",
  "core/import_qinglong",
);
