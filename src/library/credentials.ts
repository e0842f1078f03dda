/**
 * Issues, rotates and revokes credentials, by the same rules as the commands.
 *
 * ```ts ignore
 * using credentials = openCredentials("/var/lib/peppermill");
 * const { token } = await credentials.issue({ subject: "user:alice", scopes: ["read"] });
 * ```
 * @module
 */
import * as v from "valibot";
import { Expires, grantEntries, Subject } from "../core/credentials/fields.ts";
import { setIdentityStatus } from "../core/credentials/identities.ts";
import { issueCredentials, rotateCredential, type Shown } from "../core/credentials/issue.ts";
import { keyFolder } from "../core/files/key_folder.ts";
import type { Done } from "../core/ledger/mutation.ts";
import { revokeAll, revokeCredential, type Revoked } from "../core/rollover/revoke.ts";
import { Id, parse } from "../platform/fields.ts";
import { type ChangeOptions, type GrantOptions, type HomeLocation, siteOf } from "./home.ts";
import { openWriter } from "./writer.ts";

export type { ChangeOptions, GrantOptions, HomeLocation, Shown };

export interface Credentials extends Disposable {
  /** The token is in the result once, and null on a replay. */
  issue(options: GrantOptions): Promise<Shown>;
  /** Gives a credential a new token. The old one stops at once. */
  rotate(credentialId: string, options?: ChangeOptions & { expires?: string }): Promise<Shown>;
  /** Revokes the new credential of its open rollover too, unless `keepSuccessor` is set. */
  revoke(
    credentialId: string,
    options?: ChangeOptions & { keepSuccessor?: boolean },
  ): Promise<Done<Revoked>>;
  /** Revokes every credential of a subject. */
  revokeSubject(subject: string, options?: ChangeOptions): Promise<Done<{ revoked: number }>>;
  disable(subject: string, options?: ChangeOptions): Promise<Done<{ subject: string }>>;
  enable(subject: string, options?: ChangeOptions): Promise<Done<{ subject: string }>>;
}

export function openCredentials(location: HomeLocation): Credentials {
  const site = siteOf(location);
  const { store, change, [Symbol.dispose]: close } = openWriter(site);
  const home = { store, keyring: keyFolder(site.folders.keyring) };
  const id = (text: string) => parse(Id, text, "The credential ID");
  const subject = (text: string) => parse(Subject, text, "The subject");
  return {
    issue: (options) =>
      change(
        grantEntries,
        options,
        async (caller, request) => (await issueCredentials(home, [{ caller, request }]))[0],
      ),
    rotate: (text, options = {}) =>
      change(
        { expires: v.optional(Expires) },
        options,
        (caller, { expires }) =>
          rotateCredential(home, caller, { credentialId: id(text), expires }),
      ),
    revoke: (text, options = {}) =>
      change(
        { keepSuccessor: v.optional(v.boolean("must be true or false")) },
        options,
        (caller, request) => revokeCredential(home, caller, { credentialId: id(text), ...request }),
      ),
    revokeSubject: (text, options = {}) =>
      change({}, options, (caller) => revokeAll(home, caller, { subject: subject(text) })),
    disable: (text, options = {}) =>
      change({}, options, (caller) => setIdentityStatus(home, caller, subject(text), "disabled")),
    enable: (text, options = {}) =>
      change({}, options, (caller) => setIdentityStatus(home, caller, subject(text), "active")),
    [Symbol.dispose]: close,
  };
}
