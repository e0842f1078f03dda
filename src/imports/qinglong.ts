/** Importing QingLong 3's credentials. It reads no key material: see bind.ts for that. @module */
import { PeppermillError } from "../core/errors.ts";
import { type Audit, type Caller, type Done, mutate, type Store } from "../core/mutation.ts";
import type { Credential, Version } from "../credentials/credential.ts";
import { revoke } from "../credentials/revoke.ts";
import type { ImportTx } from "./ports.ts";

/** The newest version of a credential there. */
export interface SourceCredential
  extends Pick<Version, "credentialId" | "version" | "state" | "subject" | "keyId" | "digest"> {
  disabled: boolean;
  notBefore: number;
  expiresAt: number;
}

export interface Source {
  /** Differs between two states of the source. */
  fingerprint: string;
  /** The material digests that it records, its active key's first. */
  keyDigests: Map<string, string>;
  credentials(): Iterable<SourceCredential[]>;
}

export interface Tally {
  imported: number;
  /** Imported earlier, and ended there since. */
  revoked: number;
  /** Already here, or revoked or expired there. */
  skipped: number;
}

/** Running it again on a newer copy brings over what was issued, rotated and revoked since. */
export function importQingLong(
  store: Store<ImportTx>,
  caller: Caller,
  source: Source,
  scopes: string[],
): Promise<Done<Tally>> {
  const action = "import.qinglong";
  const request = { source: source.fingerprint, scopes };
  return mutate(store, { caller, operation: action, request }, async (tx, now, audit) => {
    const tally: Tally = { imported: 0, revoked: 0, skipped: 0 };
    const keysBefore = await tx.keys.list(true);
    const job: Job = { tx, now, audit, scopes, tally, used: new Set(), shared: new Set() };
    for (const page of source.credentials()) await importPage(job, page);

    // An ID such as legacy-v1 names other material in every installation.
    for (const { keyId, state } of keysBefore.filter(({ keyId }) => job.used.has(keyId))) {
      if (job.shared.has(keyId) && !state.startsWith("destroy")) continue;
      throw new PeppermillError(
        "conflict",
        `The key ID ${keyId} is taken here, by a key from elsewhere or one that is destroyed.`,
        "Nothing was imported. Import this database into a home of its own.",
      );
    }
    const changed = tally.imported + tally.revoked > 0;
    return { result: tally, events: changed ? [{ action, detail: { ...tally } }] : [] };
  });
}

interface Job {
  tx: ImportTx;
  now: number;
  audit: Audit;
  scopes: string[];
  tally: Tally;
  /** Keys that this import binds credentials to. */
  used: Set<string>;
  /** Keys on which a credential there is already here, which shows that they are the same key. */
  shared: Set<string>;
}

async function importPage(job: Job, page: SourceCredential[]): Promise<void> {
  const { tx, now, scopes, tally } = job;
  const stored = await tx.credentials.get(page.map(({ credentialId }) => credentialId));
  const known = new Map(stored.map((credential) => [credential.credentialId, credential]));
  const identities = await tx.identities.get(page.map(({ subject }) => subject));
  const statuses = new Map(identities.map(({ subject, status }) => [subject, status]));

  const [arriving, ending]: [SourceCredential[], Credential[]] = [[], []];
  for (const theirs of page) {
    const ours = known.get(theirs.credentialId);
    if (ours) job.shared.add(requireSame(ours, theirs, scopes).keyId);
    // A subject that is active here keeps its other credentials: only QingLong's are left out.
    const barred = theirs.disabled && statuses.get(theirs.subject) === "active";
    const live = theirs.state === "active" && theirs.expiresAt > now && !barred;
    const newer = !ours || (ours.state === "active" && theirs.version > ours.version);
    if (live && newer) arriving.push(theirs);
    else if (ours?.state === "active" && !live && (newer || barred)) ending.push(ours);
    else tally.skipped++;
  }

  await addKeys(job, arriving);
  await addSubjects(job, arriving.filter(({ subject }) => !statuses.has(subject)));
  await tx.credentials.append(arriving.map((theirs) => (
    {
      ...theirs,
      scheme: "qinglong",
      scopes: known.get(theirs.credentialId)?.scopes ?? scopes,
      name: null,
      rate: null,
      createdAt: now,
    }
  )));
  await job.audit([
    ...arriving.map(({ subject, credentialId, keyId }) => (
      { action: "credential.import", subject, credentialId, keyId }
    )),
    ...await revoke(tx, ending, now),
  ]);
  tally.imported += arriving.length;
  tally.revoked += ending.length;
}

function requireSame(ours: Credential, theirs: SourceCredential, scopes: string[]): Credential {
  if (ours.state === "active" && scopes.length > 0 && scopes.join() !== ours.scopes.join()) {
    throw new PeppermillError(
      "conflict",
      `Credential ${ours.credentialId} was imported with other scopes, which cannot be changed.`,
      "Nothing was imported. Give the same `--scope` as before, or import into a new home.",
    );
  }
  const rival = ours.state === "active" && ours.version === theirs.version &&
    ours.digest !== theirs.digest;
  if (ours.scheme === "qinglong" && ours.subject === theirs.subject && !rival) return ours;
  throw new PeppermillError(
    "conflict",
    `The credential ID ${ours.credentialId} is taken here by another credential.`,
    "Nothing was imported. Import this database into a home of its own.",
  );
}

async function addKeys({ tx, now, audit, used }: Job, arriving: SourceCredential[]): Promise<void> {
  for (const { keyId } of arriving) {
    if (used.has(keyId)) continue;
    used.add(keyId);
    if (await tx.keys.get(keyId)) continue;
    await tx.keys.add({
      keyId,
      state: "recovery_required",
      digest: null,
      backupProof: null,
      createdAt: now,
    });
    await audit([{ action: "key.import", keyId }]);
  }
}

async function addSubjects({ tx, now, audit }: Job, arriving: SourceCredential[]): Promise<void> {
  const subjects = new Map(arriving.map(({ subject, disabled }) => [subject, disabled]));
  const disabled = [...subjects.keys()].filter((subject) => subjects.get(subject));
  await tx.identities.add([...subjects.keys()], now);
  await tx.identities.change(disabled, "disabled", now);
  await audit(disabled.map((subject) => ({ action: "identity.disable", subject })));
}
