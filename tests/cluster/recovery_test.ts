// The contract's second half, apart so that both can run at once.
import { runOnCluster } from "../kit/cluster.ts";

await runOnCluster(
  "recovery/rollover",
  "recovery/succession",
  "recovery/advice",
  "recovery/material",
  "recovery/destruction",
  "recovery/clock",
  "recovery/endings",
);
