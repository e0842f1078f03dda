/** Delivers and replaces credentials through the outbox, without locking anybody out. @module */
import * as v from "valibot";
import { Expires, grantEntries } from "../core/credentials/fields.ts";
import { keyFolder } from "../core/files/key_folder.ts";
import { outbox } from "../core/files/outbox.ts";
import type { Done } from "../core/ledger/mutation.ts";
import { abort, acknowledge, complete } from "../core/rollover/finish.ts";
import { deliveryDigest } from "../core/rollover/rollover.ts";
import { resume, type Settled } from "../core/rollover/settle.ts";
import { deliverCredential, type Started, startRollover } from "../core/rollover/start.ts";
import type { RolloverView } from "../core/rollover/view.ts";
import { Digest, Duration, Id, parse } from "../platform/fields.ts";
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
  resume(options?: ChangeOptions): Promise<Page<Settled> & { more: boolean }>;
}

export function openRollovers(location: HomeLocation): Rollovers {
  const site = siteOf(location);
  const { store, change, [Symbol.dispose]: close } = openWriter(site);
  const home = {
    store,
    keyring: keyFolder(site.folders.keyring),
    destination: outbox(site.folders.outbox),
  };
  const id = (text: string) => parse(Id, text, "The ID");
  const startEntries = { expires: v.optional(Expires), overlap: v.optional(Duration) };
  return {
    deliver: (options) =>
      change(grantEntries, options, (caller, request) => deliverCredential(home, caller, request)),
    start: (text, options = {}) =>
      change(
        startEntries,
        options,
        (caller, request) => startRollover(home, caller, { credentialId: id(text), ...request }),
      ),
    acknowledge: (text, digest, options = {}) =>
      change(
        {},
        options,
        (caller) => acknowledge(home, caller, id(text), parse(Digest, digest, "The digest")),
      ),
    complete: (text, options = {}) =>
      change({}, options, (caller) => complete(home, caller, id(text))),
    abort: (text, options = {}) => change({}, options, (caller) => abort(home, caller, id(text))),
    resume: (options = {}) => change({}, options, (caller) => resume(home, caller, 100)),
    [Symbol.dispose]: close,
  };
}
