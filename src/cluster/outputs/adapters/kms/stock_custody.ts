/** A stock build has both of the adapters that we ship, and its site chooses at start. @module */
import type { CustodyAdapter } from "../../kms_ports.ts";
import { custody as files } from "./files_custody.ts";
import { custody as vault } from "./vault_custody.ts";

export const custody: CustodyAdapter = (site) =>
  (site.outputs.adapter === "vault" ? vault : files)(site);
