import {
  lookAt,
  lookAtPrivate,
  namesIn,
  publish,
  removeIfPresent,
  syncAndTidy,
  syncFolder,
  underLock,
} from "../../platform/files.ts";
import { LONGEST_TOKEN } from "../credentials/token.ts";
import { OUTBOX, type Outbox } from "../rollover/rollover.ts";

const STAGED = ".pending";
const PUBLISHED = ".token";

/** Leaves each token in a private file, with no newline. A lock on the folder orders the writers. */
export function outbox(folder: string): Outbox {
  const staged = (id: string) => `${folder}/${id}${STAGED}`;
  const published = (id: string) => `${folder}/${id}${PUBLISHED}`;
  return {
    name: OUTBOX,
    address: published,
    stage: (id, token) =>
      underLock(folder, () => publish(folder, id + STAGED, new TextEncoder().encode(token))),
    read: (id) =>
      lookAt(folder) && underLock(folder, () => {
        for (const path of [staged(id), published(id)]) {
          const size = lookAtPrivate(path, "file")?.size;
          if (size !== undefined) {
            return size > LONGEST_TOKEN ? undefined : Deno.readTextFileSync(path);
          }
        }
      }),
    publish: (id) =>
      underLock(folder, () => {
        if (lookAt(staged(id))) Deno.renameSync(staged(id), published(id));
        syncFolder(folder);
      }),
    discard: (id) =>
      lookAt(folder) && underLock(folder, () => {
        removeIfPresent(staged(id));
        removeIfPresent(published(id));
        syncAndTidy(folder);
      }),
    drop(ids) {
      try {
        for (const id of ids) [staged(id), published(id)].forEach(removeIfPresent);
        if (ids.length > 0) syncFolder(folder);
      } catch {
        // The tokens are revoked, and `status` reports the files that remain.
      }
    },
    inventory: () => [
      ...namesIn(folder, STAGED).map((rolloverId) => ({ rolloverId, published: false })),
      ...namesIn(folder, PUBLISHED).map((rolloverId) => ({ rolloverId, published: true })),
    ],
  };
}
