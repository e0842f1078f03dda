/** A manager: authenticate → authorize → charge the quota → and only then read or change approvals. @module */
import { auditAs, bestTime } from "../../core/ledger/mutation.ts";
import { type Code, explain, PeppermillError } from "../../platform/errors.ts";
import { newId } from "../../platform/ids.ts";
import { canonical, digestOf, parseJson } from "../../platform/json.ts";
import { type ApprovalTx, requirePermission } from "./approval.ts";
import { type AssertionVerifier, assertionVerifier, type User } from "./assertion.ts";
import { Keyset, requireSuccession } from "./keyset.ts";
import type { ManagerKind } from "./kinds.ts";
import { Request } from "./protocol.ts";
import { type Charge, charge, type Window } from "./quota.ts";

export interface AdmissionTx extends Omit<ApprovalTx, "approvals"> {
  lockKeysets(): Promise<void>;
  /** The latest keyset, in canonical form. */
  pinned(): Promise<string | undefined>;
  pin(generation: number, keyset: string): Promise<void>;
  /** Gives the manager that has the audience, which is this one unless another came first. */
  claimAudience(audience: string): Promise<string>;
  lockWindow(key: string): Promise<Window>;
  setWindow(key: string, window: Window): Promise<void>;
}

/** Runs a transaction that sees, after each lock, all that was committed before it. */
export type Admissions = <T>(work: (tx: AdmissionTx) => Promise<T>) => Promise<T>;

export interface ManagerParts {
  kind: ManagerKind;
  /** Requests a minute, for each user, project and operation. */
  quota: number;
  readKeyset(): Uint8Array;
  admissions: Admissions;
  manage(user: User, request: Request): Promise<object>;
}

export type Answer = { result: object } | { retryAfter: number };

/** After any of these, only a new process is believed to be sound. */
const FATAL: Code[] = [
  "store_unavailable",
  "store_newer",
  "commit_unknown",
  "schema_mismatch",
  "role_mismatch",
];

/** A keyset in canonical form, and the verifier made from it. */
interface Trusted {
  keyset: string;
  verify: AssertionVerifier;
}

export class Manager {
  readonly #parts: ManagerParts;
  #file?: { text: string; trusted: Promise<Trusted> };
  /** The first fatal failure of the database, with which every later call is refused. */
  failure?: PeppermillError;

  constructor(parts: ManagerParts) {
    this.#parts = parts;
  }

  /** Throws unless the database answers and this replica has the pinned keyset. */
  checkReady(): Promise<void> {
    return this.#unlessFailed(async () => {
      const trusted = await this.#currentKeyset();
      await this.#parts.admissions((tx) => requirePinned(tx, trusted));
    });
  }

  /** `readBody` is called only for a caller whose assertion holds. */
  handle(assertion: string, readBody: () => Promise<Uint8Array>): Promise<Answer> {
    return this.#unlessFailed(async () => {
      const trusted = await this.#currentKeyset();
      const user = await trusted.verify(assertion);
      const request = parseJson(Request, await readBody(), "The request");
      const charged = await this.#parts.admissions((tx) => this.#admit(tx, trusted, user, request));
      if ("retryAfter" in charged) return charged;
      return { result: await this.#parts.manage(user, request) };
    });
  }

  async #admit(tx: AdmissionTx, trusted: Trusted, user: User, request: Request): Promise<Charge> {
    const { operation, projectId } = request;
    const looks = operation === "inspect" || operation === "pending";
    await requirePinned(tx, trusted);
    await requirePermission(tx, projectId, user.subject, looks ? "look" : "act");
    const key = `${projectId} ${operation} ${user.subject}`;
    // A repeated change is a free replay, but each look counts, so each gets a name of its own.
    const name = looks ? newId() : digestOf("request", request).slice(0, 32);
    const window = await tx.lockWindow(key);
    const charged = charge(window, name, this.#parts.quota, (await tx.clock()).now);
    if ("window" in charged) await tx.setWindow(key, charged.window);
    return charged;
  }

  /** The file is read each time, and goes to the database only when it has changed. */
  #currentKeyset(): Promise<Trusted> {
    const bytes = this.#parts.readKeyset();
    const text = new TextDecoder().decode(bytes);
    if (this.#file?.text !== text) this.#file = { text, trusted: this.#pin(bytes) };
    return this.#file.trusted;
  }

  async #pin(bytes: Uint8Array): Promise<Trusted> {
    const { kind, admissions } = this.#parts;
    const { next, verify } = await loadKeyset(bytes);
    if (next.authority !== kind) {
      throw refused(`The keyset is that of the ${next.authority} manager.`);
    }
    const keyset = canonical(next);
    await admissions(async (tx) => {
      // Usually it is pinned already, and no lock is needed. Otherwise it is read again under one.
      if (await tx.pinned() === keyset) return;
      await tx.lockKeysets();
      const pinned = await tx.pinned();
      if (pinned) requireSuccession(JSON.parse(pinned), next);
      if (pinned === keyset) return;
      if (await tx.claimAudience(`${next.issuer} ${next.audience}`) !== kind) {
        throw refused("Another manager has this audience. Each needs one of its own.");
      }
      await tx.pin(next.generation, keyset);
      const detail = { generation: next.generation, keys: next.keys.map(({ kid }) => kid) };
      const audit = auditAs(tx, { actor: `${kind}-manager` }, await bestTime(tx), newId());
      await audit([{ action: `${kind}.keyset`, detail }]);
    });
    return { keyset, verify };
  }

  async #unlessFailed<T>(work: () => Promise<T>): Promise<T> {
    if (this.failure) throw this.failure;
    try {
      return await work();
    } catch (thrown) {
      const error = explain(thrown);
      if (FATAL.includes(error.code)) this.failure ??= error;
      // The failure may have been that of pinning the keyset, which the next call must try again.
      if (error.code === "store_busy") this.#file = undefined;
      throw error;
    }
  }
}

async function loadKeyset(bytes: Uint8Array) {
  try {
    const next = parseJson(Keyset, bytes, "The keyset");
    return { next, verify: await assertionVerifier(next) };
  } catch (error) {
    throw refused((error as Error).message);
  }
}

/** A replica whose file is behind might still believe a signing key that was revoked. */
async function requirePinned(tx: AdmissionTx, { keyset }: Trusted): Promise<void> {
  if (await tx.pinned() === keyset) return;
  throw refused("A later keyset is pinned.", "Give this replica the current file.");
}

function refused(message: string, hint?: string): PeppermillError {
  return new PeppermillError("keyset_refused", message, hint);
}
