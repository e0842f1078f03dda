// The contract: what the edge's tests ask of SQLite, they ask of PostgreSQL too.
import { runOnCluster } from "../kit/cluster.ts";

await runOnCluster(
  "edge/keys",
  "edge/credentials",
  "edge/gate",
  "adoption/batch",
  "adoption/commands",
  "adoption/gate",
  "adoption/import_keys",
  "adoption/import_pieces",
  "adoption/import_qinglong",
);
