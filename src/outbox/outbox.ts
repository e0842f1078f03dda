import {
  lookAt,
  lookAtPrivate,
  namesIn,
  publish,
  removeIfPresent,
  settleFolder,
  syncFolder,
} from "../core/files.ts";
import { LONGEST_TOKEN } from "../credentials/token.ts";
import type { Courier } from "../handover/handover.ts";

const STAGED = ".pending";
const PUBLISHED = ".token";

/** The courier that leaves a token, with no newline, in a private file. */
export function outbox(folder: string): Courier {
  const staged = (id: string) => `${folder}/${id}${STAGED}`;
  const published = (id: string) => `${folder}/${id}${PUBLISHED}`;
  return {
    address: published,
    stage(id, token) {
      publish(folder, id + STAGED, new TextEncoder().encode(token));
    },
    read(id) {
      for (const path of [staged(id), published(id)]) {
        const size = lookAtPrivate(path, "file")?.size;
        if (size !== undefined) {
          return size > LONGEST_TOKEN ? undefined : Deno.readTextFileSync(path);
        }
      }
    },
    publish(id) {
      if (lookAt(staged(id))) Deno.renameSync(staged(id), published(id));
      syncFolder(folder);
    },
    discard(id) {
      if (!lookAtPrivate(folder, "folder")) return;
      removeIfPresent(staged(id));
      removeIfPresent(published(id));
      settleFolder(folder);
    },
    inventory: () =>
      [STAGED, PUBLISHED].flatMap((suffix) =>
        namesIn(folder, suffix).map((handoverId) => ({
          handoverId,
          published: suffix === PUBLISHED,
        }))
      ),
  };
}
