/** A store that keeps the journal of endings in step with its database. @module */
import { explain, type PeppermillError } from "../../platform/errors.ts";
import { notServing } from "../ledger/home_state.ts";
import type { Store } from "../ledger/mutation.ts";
import type { EndingsFolder, EndingsTx } from "./entry.ts";
import { shutIfRewound } from "./rewind.ts";
import { noteIfBehind, updateJournal } from "./update.ts";

interface JournalOptions {
  folder: EndingsFolder;
  /** Learns, after each attempt, what the caller must be told. Undefined if all is well. */
  onOutcome(warning: string | undefined): void;
}

export interface JournaledStore<Tx> extends Store<Tx> {
  /** Brings the journal up to date, as each write does. */
  catchUp(options?: { anew?: boolean }): Promise<void>;
  /** The same, but it returns what went wrong, even if no entry was waiting to be written. */
  mend(options: { anew?: boolean }): Promise<PeppermillError | undefined>;
}

/** The same store, whose every write is copied into the journal before it is reported. */
export function withJournal<Tx extends EndingsTx>(
  store: Store<Tx>,
  { folder, onOutcome }: JournalOptions,
): JournaledStore<Tx> {
  /** The last audit event before this process's first transaction, once `begin` has run. */
  let firstHead: Promise<number> | undefined;

  /** Shuts a database that is behind the note, and writes what an earlier command could not. */
  async function begin(through: Store<Tx>, use: Use): Promise<number> {
    const { home, head } = await through.read(async (tx) => (
      { home: await tx.endings.home(), head: await tx.endings.head() }
    ));
    const note = folder.readNote();
    const checked = shutIfRewound(through, note?.home === home ? note : undefined);
    // An ending must commit whatever the backup device does, so it does not open the journal yet.
    if (use === "endings") return checked.then(() => head, () => head);
    await checked;

    const { state, format } = await through.read((tx) =>
      Promise.resolve({ state: tx.state(), format: tx.endings.format })
    );
    if (state === "moved") onOutcome(notServing(state).message);
    // A home of format 1 gets no journal until this release has changed it.
    else if (format > 1) await mend(through);
    return head;
  }

  async function mend(through: Store<Tx>, anew?: boolean): Promise<PeppermillError | undefined> {
    const home = await through.read((tx) => tx.endings.home());
    if (!home) return undefined;
    return updateJournal(through, folder, { home, anew }).then(() => undefined, explain);
  }

  /** It never throws, because the change has been committed. */
  async function catchUp(through: Store<Tx>, anew?: boolean): Promise<void> {
    try {
      const fault = await mend(through, anew);
      const behind = fault && await noteIfBehind(through, folder, await firstHead ?? 0);
      onOutcome(behind ? warningOf(fault) : undefined);
    } catch (error) {
      onOutcome(warningOf(explain(error)));
    }
  }

  function view(through: Store<Tx>, use: Use): Store<Tx> {
    const beginOnce = () =>
      firstHead ??= begin(through, use).catch((error) => {
        firstHead = undefined;
        throw error;
      });
    return {
      read: (work) => beginOnce().then(() => through.read(work)),
      async write(work, pure) {
        await beginOnce();
        const result = await through.write(work, pure);
        // A crash here leaves the journal behind, and the next command catches up.
        await catchUp(through);
        return result;
      },
    };
  }

  return {
    ...view(store, "anything"),
    lastFinalEvent: store.lastFinalEvent,
    lenient: view(store.lenient ?? store, "endings"),
    catchUp: ({ anew } = {}) => catchUp(store, anew),
    mend: ({ anew }) => mend(store, anew),
  };
}

type Use = "anything" | "endings";

function warningOf({ message, hint }: PeppermillError): string {
  return "The database is up to date, and the journal of endings is not, so a restore could undo " +
    `the last changes. ${message} ${hint ?? ""} The next command that can will catch up.`;
}
