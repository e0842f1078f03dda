/** The only code that deletes a pepper file. Nothing but a GC may import it. @module */
import { lookAt, removeIfPresent, syncAndTidy } from "../../platform/files.ts";
import type { Shredder } from "../keys/destroy.ts";
import { SUFFIX } from "./key_reader.ts";

export const shredder: Shredder = {
  erase({ path }, keyId) {
    if (!lookAt(path)) return;
    removeIfPresent(`${path}/${keyId}${SUFFIX}`);
    // This also removes a temporary file, which a crash may have left as a second name for the pepper.
    syncAndTidy(path);
  },
};
