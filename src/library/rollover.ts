/** Delivers and replaces credentials through the outbox, without locking anybody out. @module */
import { keyFolder } from "../core/files/key_folder.ts";
import { outbox } from "../core/files/outbox.ts";
import type { Done } from "../core/ledger/mutation.ts";
import {
  abortRollover,
  acknowledgeRollover,
  completeRollover,
  issueToOutbox,
  resumeRollovers,
  start,
} from "../core/operations/rollovers.ts";
import type { Resumed } from "../core/rollover/resume.ts";
import { deliveryDigest } from "../core/rollover/rollover.ts";
import type { Started } from "../core/rollover/start.ts";
import type { RolloverView } from "../core/rollover/view.ts";
import type { Page } from "../platform/page.ts";
import { type ChangeOptions, type GrantOptions, type HomeLocation, siteOf } from "./home.ts";
import { openWriter } from "./writer.ts";

export { deliveryDigest };
export type { ChangeOptions, GrantOptions, HomeLocation, RolloverView as Rollover, Started };

export interface Rollovers extends Disposable {
  /** Puts a first credential in the outbox. */
  deliver(options: GrantOptions): Promise<Started>;
  /** Puts a credential's replacement in the outbox. The old one works until `complete`. */
  start(
    credentialId: string,
    options?: ChangeOptions & { expires?: string; overlap?: string },
  ): Promise<Started>;
  /** Confirms that the token arrived, by its `deliveryDigest`, and deletes its file. */
  acknowledge(
    rolloverId: string,
    digest: string,
    options?: ChangeOptions,
  ): Promise<Done<RolloverView>>;
  /** Revokes the old credential. */
  complete(rolloverId: string, options?: ChangeOptions): Promise<Done<RolloverView>>;
  /** Revokes the new credential. */
  abort(rolloverId: string, options?: ChangeOptions): Promise<Done<RolloverView>>;
  /** Finishes up to 100 that a crash left half done. */
  resume(options?: ChangeOptions): Promise<Page<Resumed> & { more: boolean }>;
}

export function openRollovers(location: HomeLocation): Rollovers {
  const site = siteOf(location);
  const { call, ...handle } = openWriter(site, {
    keyring: keyFolder(site.folders.keyring),
    destination: outbox(site.folders.outbox),
  });
  return {
    ...handle,
    deliver: (options) => call(issueToOutbox, options),
    start: (credentialId, options) => call(start, { ...options, credentialId }),
    acknowledge: (rolloverId, digest, options) =>
      call(acknowledgeRollover, { ...options, rolloverId, digest }),
    complete: (rolloverId, options) => call(completeRollover, { ...options, rolloverId }),
    abort: (rolloverId, options) => call(abortRollover, { ...options, rolloverId }),
    resume: (options) => call(resumeRollovers, options),
  };
}
