/** What a credential is, and the ports through which the rules reach the stored ones. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { shorten } from "../../platform/fields.ts";
import type { KeyReader, KeyTx } from "../keys/key.ts";
import type { Store } from "../ledger/mutation.ts";
import type { Scheme } from "./token.ts";

/** Stands for the digest of a token that a restore could not bring back. No token matches it. */
export const NO_TOKEN = "";

/** What a credential allows. */
export interface Grant {
  subject: string;
  scopes: string[];
  name: string | null;
  /** Such as `100/m`. */
  rate: string | null;
  notBefore: number;
  expiresAt: number;
}

/** One entry of a credential's append-only history. Only the latest counts. */
export interface Version extends Grant {
  credentialId: string;
  version: number;
  state: "active" | "revoked";
  scheme: Scheme;
  keyId: string;
  digest: string;
  createdAt: number;
}

/** The latest version. */
export interface Credential extends Version {
  /** A small number, unique to the credential, that indexes its rate count and its last use. */
  slot: number;
  disabled: boolean;
}

export const STANDINGS = ["active", "pending", "expired", "disabled", "revoked"] as const;
export type Standing = typeof STANDINGS[number];

/** Whether a credential lets its holder in at `now`, and if not, why. */
export function standing(
  credential: Pick<Credential, "state" | "disabled" | "notBefore" | "expiresAt">,
  now: number,
): Standing {
  if (credential.state !== "active") return "revoked";
  if (credential.disabled) return "disabled";
  if (!(now < credential.expiresAt)) return "expired";
  return now >= credential.notBefore ? "active" : "pending";
}

export interface CredentialFilter {
  subject?: string;
  key?: string;
  /** Only those that are not revoked and expire after this. */
  liveAt?: number;
  /** Narrows the search only. The caller must still check the standing of what it gets. */
  only?: Standing;
  expiresBefore?: number;
  /** The last credential ID already seen. */
  after?: string;
  limit: number;
}

export interface Credentials {
  get(credentialIds: string[]): Promise<Credential[]>;
  /** In the order of their IDs. */
  list(filter: CredentialFilter): Promise<Credential[]>;
  /** The latest versions, up to `limit`, newest first. */
  history(credentialId: string, limit: number): Promise<Version[]>;
  append(versions: Version[]): Promise<void>;
  /** The open rollover that replaces or delivers this credential. */
  openRollover(credentialId: string): Promise<string | undefined>;
}

export interface Identity {
  subject: string;
  status: "active" | "disabled";
  createdAt: number;
}

export interface Identities {
  get(subjects: string[]): Promise<Identity[]>;
  /** False for a subject that only an import which has not committed knows of. */
  isListed(subject: string): Promise<boolean>;
  list(filter: { status?: string; after?: string; limit: number }): Promise<Identity[]>;
  add(subjects: string[], at: number): Promise<void>;
  change(subjects: string[], status: Identity["status"], at: number): Promise<void>;
}

export interface CredentialTx extends KeyTx {
  credentials: Credentials;
  identities: Identities;
}

export interface CredentialHome<Tx = CredentialTx> {
  store: Store<Tx>;
  keyring: KeyReader;
}

/** Neither revoked nor expired. */
export function isLive({ state, expiresAt }: Credential, now: number): boolean {
  return state === "active" && expiresAt > now;
}

export async function requireCredential(
  tx: CredentialTx,
  credentialId: string,
  expectVersion?: number,
): Promise<Credential> {
  const [credential] = await tx.credentials.get([credentialId]);
  if (!credential) {
    throw new PeppermillError(
      "not_found",
      `There is no credential ${shorten(credentialId)}.`,
      "See `peppermill credential list`.",
    );
  }
  if (credential.version === (expectVersion ?? credential.version)) return credential;
  throw new PeppermillError(
    "conflict",
    `Credential ${credentialId} is at version ${credential.version}, not ${expectVersion}.`,
    `See \`peppermill credential show ${credentialId}\`.`,
  );
}
