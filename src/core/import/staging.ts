/** The transactions of one import. Each adds hidden credentials, and the last one reveals them. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { newId } from "../../platform/ids.ts";
import { type KeyReader, requireActiveKey } from "../keys/key.ts";
import { Pepper } from "../keys/pepper.ts";
import { applyAll, type Caller, type Done, trustedTime } from "../ledger/mutation.ts";
import { idOf, newPrefix } from "./ids.ts";
import type { Input } from "./input.ts";
import { type Facts, factsOf, selectNew } from "./new_rows.ts";
import { type HasTime, STRIDE } from "./pieces.ts";
import type { ImportTx } from "./ports.ts";
import { expiryOf, type Row } from "./row.ts";
import { finishWhile, Liveness } from "./unfinished.ts";

export interface Tally {
  rows: number;
  imported: number;
  /** Already here, or given twice. One that was revoked here stays revoked. */
  skipped: number;
}

export function tallyOf({ count }: Input, imported: number): Tally {
  return { rows: count, imported, skipped: count - imported };
}

/** How one transaction ended. `blocked` means that it waits for another import. */
type Piece = { state: "more" | "blocked" } | { state: "committed"; done: Done<Tally> };

const AGAIN = "Nothing was imported. Run it again.";

export class Staging {
  /** The import's row in the database, which is made with the first new token. */
  begun?: { prefix: string; keyId: string; beats: number };
  readonly #keyring: KeyReader;
  readonly #caller: Caller & { mutation: string };
  readonly #input: Input;
  readonly #liveness = new Liveness();
  #imported = 0;

  constructor(keyring: KeyReader, caller: Caller, input: Input) {
    this.#caller = { ...caller, mutation: caller.mutation ?? newId() };
    this.#keyring = keyring;
    this.#input = input;
  }

  /** Stores as many rows as there is time for. After a throw, only `begun` is still of use. */
  async piece(tx: ImportTx, hasTime: HasTime): Promise<Piece> {
    const { rows, problems, ended } = this.#input;
    const now = await trustedTime(tx);
    const key = await requireActiveKey(tx);
    await this.#resume(tx, key.keyId);
    using pepper = Pepper.open(this.#keyring, key);
    let done = 0;
    let rival: string | undefined;
    while (done < rows.length && (done === 0 || hasTime())) {
      const stride = rows.slice(done, done + STRIDE);
      const facts = await factsOf(tx, stride);
      rival = facts.known.values().map(({ hiddenBy }) => hiddenBy ?? undefined)
        .find((prefix) => prefix && prefix !== this.begun?.prefix);
      if (rival) break;
      const fresh = selectNew(stride, facts, now, problems);
      if (problems.size > 0) throw this.#input.refusal();
      if (fresh.length > 0) await this.#store(tx, fresh, facts, { now, keyId: key.keyId, pepper });
      done += stride.length;
    }
    rows.splice(0, done);
    if (rival) return { state: await this.#meetRival(tx, rival, hasTime) };
    if (!ended || rows.length > 0) return { state: "more" };
    return { state: "committed", done: await this.#commit(tx, hasTime) };
  }

  /** The count of beats also shows a database that has gone back, and lost some of the pieces. */
  async #resume(tx: ImportTx, activeKeyId: string): Promise<void> {
    if (!this.begun) return;
    if (!await tx.imports.beat(this.begun.prefix, this.begun.beats++)) {
      const message =
        "The import was taken for dead while it stalled, or the database was restored.";
      throw new PeppermillError("conflict", message, AGAIN);
    }
    if (activeKeyId !== this.begun.keyId) {
      throw new PeppermillError("conflict", "The active pepper changed during the import.", AGAIN);
    }
  }

  async #store(
    tx: ImportTx,
    rows: Row[],
    { subjects }: Facts,
    { now, keyId, pepper }: { now: number; keyId: string; pepper: Pepper },
  ): Promise<void> {
    if (!this.begun) {
      const prefix = newPrefix();
      const stamp = { ...this.#caller, mutationId: this.#caller.mutation, at: now };
      await tx.imports.begin(prefix, stamp);
      this.begun = { prefix, keyId, beats: 0 };
    }
    const { prefix } = this.begun;
    const ids = rows.map(() => idOf(prefix, ++this.#imported));
    const unknown = rows.map(({ subject }) => subject).filter((subject) => !subjects.has(subject));
    await tx.identities.add([...new Set(unknown)], now);
    await tx.credentials.append(rows.map((row, i) => ({
      credentialId: ids[i],
      version: 1,
      state: "active",
      scheme: "imported",
      subject: row.subject,
      keyId,
      digest: pepper.digest(row.claim.message),
      scopes: row.scopes,
      name: row.name,
      rate: row.rate,
      notBefore: 0,
      expiresAt: expiryOf(row, now),
      createdAt: now,
    })));
    await tx.imports.addLookupIds(
      rows.map(({ claim }, i) => ({ lookupId: claim.lookupId, credentialId: ids[i] })),
    );
  }

  /**
   * Another import hides one of these tokens. A dead one is cleared away. Of two that are running, the
   * earlier waits and the later gives up, so they never wait for each other.
   */
  async #meetRival(tx: ImportTx, prefix: string, hasTime: HasTime): Promise<"more" | "blocked"> {
    const rival = (await tx.imports.unfinished()).find((one) => one.prefix === prefix)!;
    if (rival.state === "abandoned") {
      await finishWhile(tx, prefix, hasTime);
      return "more";
    }
    const isEarlier = this.begun && this.begun.prefix < prefix;
    if (!await this.#liveness.sawBeat(tx, rival) || isEarlier) return "blocked";
    throw new PeppermillError(
      "conflict",
      "An import that began earlier is still running, and has some of the same tokens.",
      "Nothing was imported. Run this one again when that one has ended.",
    );
  }

  /** The request is the digest of all rows. If the mutation ID was used for other rows, it throws. */
  async #commit(tx: ImportTx, hasTime: HasTime): Promise<Done<Tally>> {
    const action = "import.keys";
    const request = { content: this.#input.digest() };
    const result = tallyOf(this.#input, this.#imported);
    const mutation = { caller: this.#caller, operation: action, request };
    const events = this.begun ? [{ action, detail: { ...result } }] : [];
    const [done] = await applyAll(tx, [mutation], async () => {
      if (this.begun) {
        await tx.imports.decide(this.begun.prefix, "committed");
        await finishWhile(tx, this.begun.prefix, hasTime);
      }
      return [{ result, events }];
    });
    // A replay must change nothing, so its rows are dropped. After a commit this does nothing.
    if (this.begun) await tx.imports.decide(this.begun.prefix, "abandoned");
    return done;
  }
}
