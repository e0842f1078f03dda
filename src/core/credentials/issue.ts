/** Making tokens. A gate must never import this. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { newId, randomText } from "../../platform/ids.ts";
import { formatInstant, formatOptional, NEVER } from "../../platform/time.ts";
import { type KeyReader, requireActiveKey } from "../keys/key.ts";
import { Pepper, readMaterial } from "../keys/pepper.ts";
import {
  applyAll,
  type Caller,
  type Done,
  mutate,
  type Outcome,
  PURE,
} from "../ledger/mutation.ts";
import { requireUndelivered, type RolloverTx } from "../rollover/rollover.ts";
import {
  type Credential,
  type CredentialHome,
  type CredentialTx,
  type Grant,
  requireCredential,
  type Version,
} from "./credential.ts";
import { DEFAULT_LIFETIME, type Expiry, type GrantRequest } from "./fields.ts";
import { findNew, registerSubjects } from "./identities.ts";
import { checksum, withoutChecksum } from "./token.ts";

/** The result that is recorded for a new credential, and that a replay gives again. */
export interface Issued {
  credentialId: string;
  version: number;
  keyId: string;
  subject: string;
  expiresAt: string | null;
}

/** The token is shown once: it is null on a replay. */
export type Shown = Done<Issued> & { token: string | null };

/** Issues credentials in one transaction, each as a mutation of its own. */
export function issueCredentials(
  { store, keyring }: CredentialHome,
  orders: { caller: Caller; request: GrantRequest }[],
): Promise<Shown[]> {
  const mutations = orders.map(({ caller, request }) => (
    { caller, operation: "credential.issue", request: normalize(request) }
  ));
  return store.write(async (tx) => {
    const tokens = new Map<string, string>();
    const done = await applyAll(tx, mutations, async (requests, now) => {
      const drafts = requests.map((request) => draft(grantOf(request, now)));
      const minted = await mint(tx, keyring, "credential.issue", drafts, now);
      for (const { result, token } of minted) tokens.set(result.credentialId, token);
      return minted;
    });
    return done.map((one) => ({ ...one, token: tokens.get(one.credentialId) ?? null }));
  }, PURE);
}

/** Gives a credential a new secret under the active pepper. The old token stops at once. */
export async function rotateCredential(
  { store, keyring }: CredentialHome<RolloverTx>,
  caller: Caller,
  request: { credentialId: string; expires?: Expiry; expectVersion?: number },
): Promise<Shown> {
  const { credentialId, expires, expectVersion } = request;
  const operation = "credential.rotate";
  let token: string | null = null;
  const done = await mutate(store, { caller, operation, request, pure: true }, async (tx, now) => {
    const current = await requireCredential(tx, credentialId, expectVersion);
    await requireUndelivered(tx, current);
    const grant = await successorOf(tx, current, expires, now);
    if (current.scheme !== "native") {
      throw new PeppermillError(
        "wrong_state",
        `Credential ${credentialId} was imported, and its replacement needs a new ID.`,
        `Run \`peppermill rollover start ${credentialId}\`.`,
      );
    }
    const next = { ...grant, credentialId, version: current.version + 1 };
    const [minted] = await mint(tx, keyring, operation, [next], now);
    token = minted.token;
    return minted;
  });
  return { ...done, token: done.status === "created" ? token : null };
}

/** A version that has no secret yet. */
export type Draft = Grant & Pick<Version, "credentialId" | "version">;

function draft(grant: Grant): Draft {
  return { credentialId: newId(), version: 1, ...grant };
}

export function drawToken(credentialId: string): string {
  const body = `pmill_${credentialId}_${randomText(43)}`;
  return body + checksum(body);
}

/** Throws what `mint` would, and changes nothing. */
export async function checkIssuable(
  tx: CredentialTx,
  keyring: KeyReader,
  subject: string,
): Promise<void> {
  readMaterial(keyring, await requireActiveKey(tx)).fill(0);
  await findNew(tx, [subject]);
}

/** Appends each draft with its token's digest under the active pepper. */
export async function mint(
  tx: CredentialTx,
  keyring: KeyReader,
  action: string,
  drafts: Draft[],
  now: number,
  tokens: string[] = drafts.map(({ credentialId }) => drawToken(credentialId)),
): Promise<(Outcome<Issued> & { token: string })[]> {
  const { keyId, digest } = await requireActiveKey(tx);
  await registerSubjects(tx, drafts.map(({ subject }) => subject), now);
  using pepper = Pepper.open(keyring, { keyId, digest });
  await tx.credentials.append(drafts.map((draft, i) => (
    {
      state: "active",
      scheme: "native",
      keyId,
      digest: pepper.digest(withoutChecksum(tokens[i])),
      createdAt: now,
      ...draft,
    }
  )));
  return drafts.map(({ credentialId, version, subject, expiresAt }, i) => ({
    token: tokens[i],
    result: { credentialId, version, keyId, subject, expiresAt: formatOptional(expiresAt) },
    events: [{ action, subject, credentialId, keyId }],
  }));
}

/** Leaves out what was not given, so that a replay compares the same through every interface. */
export function normalize(request: GrantRequest): GrantRequest {
  return {
    subject: request.subject,
    scopes: request.scopes,
    name: request.name ?? undefined,
    rate: request.rate ?? undefined,
    notBefore: request.notBefore ?? undefined,
    expires: request.expires ?? undefined,
  };
}

/** A relative expiry counts from when the credential starts to work. */
export function grantOf(request: GrantRequest, now: number): Grant {
  const { subject, scopes, name = null, rate = null } = request;
  const notBefore = request.notBefore ?? 0;
  const start = Math.max(now, notBefore);
  const expires = request.expires ?? { after: DEFAULT_LIFETIME };
  const expiresAt = "at" in expires ? expires.at : Math.min(start + expires.after, NEVER);
  if (expiresAt > start) return { subject, scopes, name, rate, notBefore, expiresAt };
  throw new PeppermillError(
    "invalid_input",
    `The credential would expire at ${formatInstant(expiresAt)}, before it starts to work.`,
    "Give a later `--expires`.",
  );
}

/** The grant for a credential's replacement. It lasts no longer unless `expires` says so. */
export async function successorOf(
  tx: CredentialTx,
  current: Credential,
  expires: Expiry | undefined,
  now: number,
): Promise<Grant> {
  const { credentialId } = current;
  if (current.state === "revoked") {
    throw new PeppermillError(
      "wrong_state",
      `Credential ${credentialId} is revoked.`,
      "Run `peppermill credential issue` for a new one.",
    );
  }
  if (!expires && current.expiresAt <= now) {
    throw new PeppermillError(
      "wrong_state",
      `Credential ${credentialId} has expired.`,
      "To renew it, add `--expires`.",
    );
  }
  const open = await tx.credentials.openRollover(credentialId);
  if (open) {
    throw new PeppermillError(
      "conflict",
      `Rollover ${open} of credential ${credentialId} is open.`,
      `See \`peppermill rollover show ${open}\`; finish or abort it first.`,
    );
  }
  return grantOf(renewal(current, expires), now);
}

export function renewal(current: Credential, expires: Expiry | undefined): GrantRequest {
  return { ...current, expires: expires ?? { at: current.expiresAt } };
}
