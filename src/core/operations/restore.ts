/** The restore that both stores have: of a database that is in its place, but is an older copy. @module */
import { restore } from "../endings/restore.ts";
import type { AdminHome } from "./home.ts";
import { change } from "./operation.ts";
import { toggle } from "./parameter.ts";

export const RESTORE = {
  withoutKeys: toggle("Restore even if none of its peppers can be found"),
  acceptGap: toggle("Go on although the journal of endings is missing or has a gap"),
};

export const restoreInPlace = change({
  brief: "Let a database answer again, after it was restored or has lost commits",
  input: RESTORE,
  async run(home: AdminHome, input, caller) {
    const restored = await restore({ ...home, store: home.inAnyState }, caller, input);
    await home.store.catchUp({ anew: true });
    return restored;
  },
});
