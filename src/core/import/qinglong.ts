/** Importing QingLong 3's credentials. It reads no pepper: see bind.ts for that. @module */
import { explain, PeppermillError } from "../../platform/errors.ts";
import { newId } from "../../platform/ids.ts";
import { type Credential, NO_TOKEN, type Version } from "../credentials/credential.ts";
import { eventsOf, revoke } from "../credentials/revoke.ts";
import {
  type Audit,
  auditAs,
  type Caller,
  type Done,
  isReplay,
  mutate,
  type Store,
  trustedTime,
} from "../ledger/mutation.ts";
import { writePiece } from "./pieces.ts";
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
  /** The material digests that it records, its active pepper's first. */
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

/**
 * Checks the whole source in reads, and then applies it a page at a time. Running it again goes on
 * where it was cut off, and on a newer copy brings over what was issued, rotated and revoked since.
 */
export async function importQingLong(
  store: Store<ImportTx>,
  caller: Caller,
  source: Source,
  scopes: string[],
): Promise<Done<Tally>> {
  const mutationId = caller.mutation ?? newId();
  const tally: Tally = { imported: 0, revoked: 0, skipped: 0 };
  const changed = () => tally.imported + tally.revoked > 0;
  if (!await store.read((tx) => isReplay(tx, caller))) {
    const shared = await check(store, source, scopes);
    for (const page of source.credentials()) {
      const { arriving, ending } = await writePiece(store, async (tx) => {
        const now = await trustedTime(tx);
        const plan = await planPage(tx, page, scopes, now);
        await apply({ tx, now, audit: auditAs(tx, caller, now, mutationId) }, plan, shared);
        return plan;
      }).catch((error) => Promise.reject(changed() ? cutOff(error) : error));
      tally.imported += arriving.length;
      tally.revoked += ending.length;
      tally.skipped += page.length - arriving.length - ending.length;
    }
  }
  const action = "import.qinglong";
  const events = changed() ? [{ action, detail: { ...tally } }] : [];
  const mutation = {
    caller: changed() ? { ...caller, mutation: mutationId } : caller,
    operation: action,
    request: { source: source.fingerprint, scopes },
  };
  return await mutate(store, mutation, () => Promise.resolve({ result: tally, events }));
}

function cutOff(thrown: unknown): PeppermillError {
  const { code, message } = explain(thrown);
  const hint = "Part of the database was imported. Mend the cause and run it again for the rest.";
  return new PeppermillError(code, message, hint);
}

/** Throws what applying the source would. Gives the peppers that are the same there and here. */
async function check(
  store: Store<ImportTx>,
  source: Source,
  scopes: string[],
): Promise<Set<string>> {
  const [used, shared] = [new Set<string>(), new Set<string>()];
  for (const page of source.credentials()) {
    const plan = await store.read(async (tx) => planPage(tx, page, scopes, await trustedTime(tx)));
    for (const { keyId } of plan.arriving) used.add(keyId);
    for (const keyId of plan.shared) shared.add(keyId);
  }
  await store.read((tx) => findNewKeys(tx, used, shared));
  return shared;
}

interface Plan {
  arriving: (Version & Pick<SourceCredential, "disabled">)[];
  ending: Credential[];
  /** Subjects that are already here. */
  subjects: Set<string>;
  /** Peppers that are the same there and here, as a credential that both have shows. */
  shared: Set<string>;
}

/** Compares a page of QingLong's credentials (theirs) with those that are already here (ours). */
async function planPage(
  tx: ImportTx,
  page: SourceCredential[],
  scopes: string[],
  now: number,
): Promise<Plan> {
  const stored = await tx.credentials.get(page.map(({ credentialId }) => credentialId));
  const known = new Map(stored.map((credential) => [credential.credentialId, credential]));
  const identities = await tx.identities.get(page.map(({ subject }) => subject));
  const statuses = new Map(identities.map(({ subject, status }) => [subject, status]));

  const subjects = new Set(statuses.keys());
  const plan: Plan = { arriving: [], ending: [], subjects, shared: new Set() };
  for (const theirs of page) {
    const ours = known.get(theirs.credentialId);
    // A restore brought back only its revocation, which proves nothing about its pepper.
    if (ours?.state === "revoked" && ours.digest === NO_TOKEN) continue;
    const newer = !ours || await isNewer(tx, theirs, ours);
    if (ours) plan.shared.add(requireSame(ours, theirs, scopes, newer).keyId);
    // A subject that is active here keeps its other credentials: only QingLong's are left out.
    const barred = theirs.disabled && statuses.get(theirs.subject) === "active";
    const live = theirs.state === "active" && theirs.expiresAt > now && !barred;
    if (live && newer) {
      plan.arriving.push({
        ...theirs,
        version: Math.max(theirs.version, ours ? ours.version + 1 : 0),
        scheme: "qinglong",
        scopes: ours?.scopes ?? scopes,
        name: null,
        rate: null,
        createdAt: now,
      });
    } else if (ours?.state === "active" && !live && (newer || barred)) plan.ending.push(ours);
  }
  return plan;
}

/** Whether their version takes the place of ours. */
async function isNewer(tx: ImportTx, theirs: SourceCredential, ours: Credential): Promise<boolean> {
  if (ours.state !== "active") return false;
  if (theirs.version !== ours.version) return theirs.version > ours.version;
  const fields = ["state", "digest", "notBefore", "expiresAt"] as const;
  if (fields.every((field) => theirs[field] === ours[field])) return false;
  // A restore can leave a credential without its digest. Getting it back takes a version here, so
  // from then on their next version has the number of our latest.
  const history = await tx.credentials.history(ours.credentialId, ours.version);
  return history.some(({ digest }) => digest === NO_TOKEN);
}

function requireSame(
  ours: Credential,
  theirs: SourceCredential,
  scopes: string[],
  newer: boolean,
): Credential {
  if (ours.state === "active" && scopes.length > 0 && scopes.join() !== ours.scopes.join()) {
    throw new PeppermillError(
      "conflict",
      `Credential ${ours.credentialId} was imported with other scopes, which cannot be changed.`,
      "Nothing was imported. Give the same `--scope` as before, or import into a new home.",
    );
  }
  const hasOtherToken = ours.state === "active" && ours.version === theirs.version &&
    ours.digest !== theirs.digest && !newer;
  if (ours.scheme === "qinglong" && ours.subject === theirs.subject && !hasOtherToken) return ours;
  throw new PeppermillError(
    "conflict",
    `The credential ID ${ours.credentialId} is taken here by another credential.`,
    "Nothing was imported. Import this database into a home of its own.",
  );
}

/** An ID such as legacy-v1 names other material in every installation, so it must be new or shared. */
async function findNewKeys(
  tx: ImportTx,
  used: Set<string>,
  shared: Set<string>,
): Promise<string[]> {
  const unknown: string[] = [];
  for (const keyId of used) {
    const key = await tx.keys.get(keyId);
    if (!key) unknown.push(keyId);
    else if (!shared.has(keyId) || key.state.startsWith("destroy")) {
      throw new PeppermillError(
        "conflict",
        `The pepper ID ${keyId} is taken here, by a pepper from elsewhere or one that is destroyed.`,
        "Nothing was imported. Import this database into a home of its own.",
      );
    }
  }
  return unknown;
}

interface Job {
  tx: ImportTx;
  now: number;
  audit: Audit;
}

/** A pepper arrives together with a credential on it, by which the next run knows it as shared. */
async function apply(job: Job, plan: Plan, shared: Set<string>): Promise<void> {
  const { tx, now, audit } = job;
  const { arriving, ending, subjects } = plan;
  for (const keyId of await findNewKeys(tx, new Set(arriving.map(({ keyId }) => keyId)), shared)) {
    const unbound = { digest: null, backupProof: null, createdAt: now };
    await tx.keys.add({ keyId, state: "recovery_required", ...unbound });
    await audit([{ action: "key.import", keyId }]);
    shared.add(keyId);
  }
  await addSubjects(job, arriving.filter(({ subject }) => !subjects.has(subject)));
  // A new version ends the token of the one before, and the journal of endings must hear of that.
  const replaced = (await tx.credentials.get(arriving.map(({ credentialId }) => credentialId)))
    .filter(({ digest }) => digest !== NO_TOKEN);
  await tx.credentials.append(arriving);
  await audit([
    ...eventsOf("credential.rotate", replaced),
    ...eventsOf("credential.import", arriving),
    ...await revoke(tx, ending, now),
  ]);
}

async function addSubjects({ tx, now, audit }: Job, arriving: SourceCredential[]): Promise<void> {
  const subjects = new Map(arriving.map(({ subject, disabled }) => [subject, disabled]));
  const disabled = [...subjects.keys()].filter((subject) => subjects.get(subject));
  await tx.identities.add([...subjects.keys()], now);
  await tx.identities.change(disabled, "disabled", now);
  await audit(disabled.map((subject) => ({ action: "identity.disable", subject })));
}
