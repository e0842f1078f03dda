// The contract's second half, apart so that both can run at once.
import { runOnCluster } from "../../kit/cluster.ts";

await runOnCluster(
  "core/rollover",
  "core/succession",
  "core/status",
  "core/key_files",
  "core/destruction",
  "core/clock",
  "core/endings",
);
