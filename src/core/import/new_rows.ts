/** Which rows of an import are new, which are already here, and which cannot be taken. @module */
import { NO_TOKEN } from "../credentials/credential.ts";
import type { Input, Numbered } from "./input.ts";
import type { ImportTx, Known } from "./ports.ts";
import { expiryOf, type Row } from "./row.ts";
import { Seen, TERMS, termsOf } from "./seen.ts";

/** What the database holds about some rows. */
export interface Facts {
  known: Map<string, Known>;
  subjects: Map<string, "active" | "disabled">;
}

export async function factsOf(tx: ImportTx, rows: Row[]): Promise<Facts> {
  const known = await tx.imports.known(rows.map(({ claim }) => claim.lookupId));
  const identities = await tx.identities.get(rows.map(({ subject }) => subject));
  return {
    known: new Map(known.map((one) => [one.lookupId, one])),
    subjects: new Map(identities.map(({ subject, status }) => [subject, status])),
  };
}

/** Gives the new rows, and adds them to `seen`. A row that cannot be taken becomes a problem. */
export function selectNew(
  rows: Numbered[],
  { known, subjects }: Facts,
  now: number,
  problems: Input["problems"],
  seen: Seen = new Seen(),
): Numbered[] {
  return rows.filter((row) => {
    const { line, claim: { lookupId }, subject } = row;
    const stored = known.get(lookupId);
    // A restore brought back only the fact that this token was revoked, and none of its terms.
    if (stored?.state === "revoked" && stored.digest === NO_TOKEN) return false;
    const terms = termsOf(row, expiryOf(row, now));
    const earlier = stored ? termsOf(stored, stored.expiresAt) : seen.get(lookupId);
    if (earlier) {
      // An expiry that is given as a duration comes out later each time.
      const field = TERMS.find((name, i) =>
        terms[i] !== earlier[i] && (name !== "expiry" || "at" in row.expires)
      );
      if (field) {
        problems.set(
          line,
          `Line ${line}: this API key was given before, and its ${field} differs.`,
        );
      }
      return false;
    }
    if (subjects.get(subject) === "disabled") {
      problems.set(line, `Line ${line}: its subject is disabled.`);
      return false;
    }
    seen.add(lookupId, terms);
    return true;
  });
}
