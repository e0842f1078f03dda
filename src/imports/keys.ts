/** Importing keys that another system issued: all or nothing, and safe to repeat. @module */
import { sha256 } from "@noble/hashes/sha2.js";
import { explain, PeppermillError } from "../core/errors.ts";
import { parse } from "../core/fields.ts";
import { newId } from "../core/ids.ts";
import {
  applyAll,
  type Audit,
  auditAs,
  type Caller,
  type Done,
  trustedTime,
} from "../core/mutation.ts";
import type { CredentialHome, Version } from "../credentials/credential.ts";
import { admit } from "../credentials/identities.ts";
import { requireActiveKey } from "../keys/key.ts";
import { Pepper } from "../keys/pepper.ts";
import type { ImportTx } from "./ports.ts";
import { Row } from "./row.ts";
import type { Entry } from "./table.ts";

const MOST_ROWS = 10_000_000;
const MOST_PROBLEMS = 100;

export interface Tally {
  rows: number;
  imported: number;
  /** Already here, or given twice. One that was revoked here stays revoked. */
  skipped: number;
}

export type Imported = Done<Tally> | ({ status: "dry_run" } & Tally);

export async function importKeys(
  { store, keyring }: CredentialHome<ImportTx>,
  caller: Caller,
  table: Iterable<Entry[]>,
  { dryRun, progress }: { dryRun?: boolean; progress?: (rows: number) => void },
): Promise<Imported> {
  const mutationId = caller.mutation ?? newId();
  const tally: Tally = { rows: 0, imported: 0, skipped: 0 };
  const undo = new PeppermillError("conflict", "A dry run is undone.");

  return await store.write(async (tx): Promise<Imported> => {
    const now = await trustedTime(tx);
    const key = await requireActiveKey(tx);
    using pepper = Pepper.open(keyring, key);
    const audit = auditAs(tx, caller, now, mutationId);
    const job: Job = { tx, now, keyId: key.keyId, pepper, audit, tally, problems: [] };
    const content = sha256.create();
    for (const entries of table) {
      const rows = parseRows(job, entries);
      content.update(new TextEncoder().encode(rows.map(describe).join("")));
      await importRows(job, rows);
      if (job.problems.length >= MOST_PROBLEMS) break;
      progress?.(tally.rows);
    }
    if (job.problems.length > 0) throw refusal(job.problems);
    if (dryRun) throw undo;

    // What was asked for is known only now. If the ID was used for other rows, all is undone.
    const action = "import.keys";
    const request = { content: content.digest().toHex() };
    const mutation = { caller: { ...caller, mutation: mutationId }, operation: action, request };
    const events = tally.imported > 0 ? [{ action, detail: { ...tally } }] : [];
    return (await applyAll(tx, [mutation], () => Promise.resolve([{ result: tally, events }])))[0];
  }).catch((error) => error === undo ? { status: "dry_run", ...tally } : Promise.reject(error));
}

interface Job {
  tx: ImportTx;
  now: number;
  keyId: string;
  pepper: Pepper;
  audit: Audit;
  tally: Tally;
  problems: { line: number; problem: string }[];
}

type Numbered = Row & { line: number };

function parseRows({ tally, problems }: Job, entries: Entry[]): Numbered[] {
  if ((tally.rows += entries.length) > MOST_ROWS) {
    throw new PeppermillError(
      "invalid_input",
      `There are over ${MOST_ROWS} rows.`,
      "Split the file.",
    );
  }
  const rows: Numbered[] = [];
  for (const entry of entries) {
    const { line } = entry;
    try {
      if ("problem" in entry) problems.push(entry);
      else rows.push({ line, ...parse(Row, entry.fields, `Line ${line}`) });
    } catch (error) {
      problems.push({ line, problem: explain(error).message });
    }
  }
  return rows;
}

async function importRows(job: Job, rows: Numbered[]): Promise<void> {
  const { tx, now, keyId, tally, problems } = job;
  const known = await findKnown(tx, rows);
  const identities = await tx.identities.get(rows.map(({ subject }) => subject));
  const disabled = new Set(identities.filter((i) => i.status === "disabled").map((i) => i.subject));
  const fresh = new Map<string, Version>();
  for (const row of rows) {
    const { line, claim, subject, scopes, name, rate, expires } = row;
    const earlier = known.get(claim.locator) ?? fresh.get(claim.locator);
    const field = earlier && difference(row, earlier);
    if (field) {
      problems.push({
        line,
        problem: `Line ${line}: this key was given before, and its ${field} differs.`,
      });
    } else if (earlier) {
      tally.skipped++;
    } else if (disabled.has(subject)) {
      problems.push({ line, problem: `Line ${line}: its subject is disabled.` });
    } else {
      fresh.set(claim.locator, {
        credentialId: newId(),
        version: 1,
        state: "active",
        scheme: "imported",
        subject,
        keyId,
        digest: job.pepper.digest(claim.message),
        scopes,
        name,
        rate,
        notBefore: 0,
        expiresAt: "at" in expires ? expires.at : now + expires.after,
        createdAt: now,
      });
    }
  }
  const versions = [...fresh.values()];
  await admit(tx, versions.map(({ subject }) => subject), now);
  await tx.credentials.append(versions);
  await tx.imports.addLocators(
    Array.from(fresh, ([locator, { credentialId }]) => ({ locator, credentialId })),
  );
  await job.audit(
    versions.map(({ subject, credentialId }) => ({
      action: "credential.import",
      subject,
      credentialId,
      keyId,
    })),
  );
  tally.imported += versions.length;
}

async function findKnown(tx: ImportTx, rows: Row[]): Promise<Map<string, Version>> {
  const locators = await tx.imports.locate(rows.map(({ claim }) => claim.locator));
  const credentials = await tx.credentials.get(locators.map(({ credentialId }) => credentialId));
  const byId = new Map(credentials.map((credential) => [credential.credentialId, credential]));
  return new Map(locators.map(({ locator, credentialId }) => [locator, byId.get(credentialId)!]));
}

/** A field that bears on access, in which a row contradicts what is stored. */
function difference(row: Row, stored: Version): string | undefined {
  if (row.subject !== stored.subject) return "subject";
  if (row.scopes.join() !== stored.scopes.join()) return "set of scopes";
  if (row.rate !== stored.rate) return "rate";
  if ("at" in row.expires && row.expires.at !== stored.expiresAt) return "expiry";
}

function describe({ claim, subject, scopes, name, rate, expires }: Row): string {
  return JSON.stringify([claim.locator, subject, scopes, name, rate, expires]);
}

function refusal(problems: Job["problems"]): PeppermillError {
  const lines = problems.sort((a, b) => a.line - b.line).slice(0, MOST_PROBLEMS);
  return new PeppermillError(
    "invalid_input",
    lines.map(({ problem }) => problem).join("\n"),
    `Nothing was imported. Mend ${
      lines.length < MOST_PROBLEMS ? "the above" : "these first errors"
    }, and run it again.`,
  );
}
