/**
 * Issues, rotates and revokes credentials, by the same rules as the commands.
 *
 * ```ts ignore
 * using credentials = openCredentials("/var/lib/peppermill");
 * const { token } = await credentials.issue({ subject: "user:alice", scopes: ["read"] });
 * ```
 * @module
 */
import type { Shown } from "../core/credentials/issue.ts";
import { keyFolder } from "../core/files/key_folder.ts";
import type { Done } from "../core/ledger/mutation.ts";
import { issue, revokeMany, revokeOne, rotate } from "../core/operations/credentials.ts";
import { disable, enable } from "../core/operations/identities.ts";
import type { Revoked } from "../core/rollover/revoke.ts";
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
  const { call, ...handle } = openWriter(site, { keyring: keyFolder(site.folders.keyring) });
  return {
    ...handle,
    issue: (options) => call(issue, options),
    rotate: (credentialId, options) => call(rotate, { ...options, credentialId }),
    revoke: (credentialId, options) => call(revokeOne, { ...options, credentialId }),
    revokeSubject: (subject, options) => call(revokeMany, { ...options, subject }),
    disable: (subject, options) => call(disable, { ...options, subject }),
    enable: (subject, options) => call(enable, { ...options, subject }),
  };
}
