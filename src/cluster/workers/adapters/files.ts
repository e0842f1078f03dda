/**
 * Deliveries to files. `stages/` holds `<ID>.stage` for each stage, `<digest>.generation` for each
 * target, and `name`. A lock on that folder orders the processes, and ends with its holder.
 * @module
 */
import { digest } from "../../../platform/digest.ts";
import {
  lockFolder,
  lookAt,
  lookAtPrivate,
  publish,
  removeIfPresent,
  replace,
  syncAndTidy,
  underLock,
} from "../../../platform/files.ts";
import { newId } from "../../../platform/ids.ts";
import { MOST_STAGES, type Stage, type Transport } from "../delivery.ts";
import { numberOf, parseRevision } from "../revision.ts";
import type { FileTarget } from "../target.ts";
import { readTokenFile, writeTokenFile } from "./token_file.ts";

const STAGE = /^(\w{16})\.stage$/;
const bytes = (text: string) => new TextEncoder().encode(text);

/** Whether the folder has ever been used. */
export function hasFileTransport(folder: string): boolean {
  return !!lookAt(`${folder}/name`);
}

export function fileTransport(folder: string, allowed: string[]): Transport<FileTarget> {
  const read = (name: string) =>
    lookAtPrivate(`${folder}/${name}`, "file") && Deno.readTextFileSync(`${folder}/${name}`);

  const locked = <T>(work: () => T) => underLock(folder, work);

  /** A stage is the new token, and on a second line the one that it replaces. */
  function stageOf(rolloverId: string, text: string): Stage {
    const [, token, previous] = /^(\S+)\n(.*)$/s.exec(text) ?? [];
    return {
      rolloverId,
      staged: token ? { token, previous: previous || undefined } : undefined,
      remove: () =>
        locked(() => {
          removeIfPresent(`${folder}/${rolloverId}.stage`);
          syncAndTidy(folder);
        }),
    };
  }

  function find(rolloverId: string): Stage | undefined {
    const text = read(`${rolloverId}.stage`);
    return text === undefined ? undefined : stageOf(rolloverId, text);
  }

  if (!hasFileTransport(folder)) {
    using _ = lockFolder(folder);
    publish(folder, "name", bytes(newId()));
  }

  return {
    name: `files/${read("name")}`,
    stage: (rolloverId, { token, previous = "" }) =>
      locked(() => {
        publish(folder, `${rolloverId}.stage`, bytes(`${token}\n${previous}`));
        return find(rolloverId)!;
      }),
    find: (rolloverId) => locked(() => find(rolloverId)),
    inventory: () =>
      locked(() => {
        // A crash can leave a token in the temporary file.
        syncAndTidy(folder);
        return Iterator.from(Deno.readDirSync(folder)).flatMap(({ name }) =>
          STAGE.exec(name)?.slice(1) ?? []
        )
          .take(MOST_STAGES + 1).map((rolloverId) => stageOf(rolloverId, "")).toArray();
      }),
    snapshot(target) {
      const revisionFile = `${digest("target", target.file)}.generation`;
      function current() {
        const found = readTokenFile(target, allowed);
        return found && { ...found, revision: parseRevision(read(revisionFile)) };
      }
      return locked(() => {
        const seen = current();
        return seen && {
          ...seen,
          replace: (content, revision) =>
            locked(() => {
              if (JSON.stringify(current()) !== JSON.stringify(seen)) return false;
              replace(folder, revisionFile, bytes(`${numberOf(revision)}`));
              // A crash here leaves the old token, which no earlier revision can replace any more.
              if (content !== seen.content) writeTokenFile(target, content);
              return true;
            }),
        };
      });
    },
  };
}
