/** A manager: authenticate → authorize → charge the quota → and only then read or change approvals. @module */
import { auditAs, bestTime } from "../../core/ledger/mutation.ts";
import { explain, PeppermillError } from "../../platform/errors.ts";
import { newId } from "../../platform/ids.ts";
import { canonical, digestOf, parseJson } from "../../platform/json.ts";
import { type ApprovalTx, requirePermission } from "./approval.ts";
import { type AssertionVerifier, assertionVerifier, type User } from "./assertion.ts";
import { Keyset, requireSuccession } from "./keyset.ts";
import type { ManagerKind } from "./kinds.ts";
import { Request } from "./protocol.ts";
import { charge, type Window } from "./quota.ts";

export interface AdmissionTx extends Omit<ApprovalTx, "approvals"> {
  lockKeysets(): Promise<void>;
  /** The latest keyset, in canonical form. */
  pinned(): Promise<string | undefined>;
  pin(generation: number, keyset: string): Promise<void>;
  /** Gives the authority that has the audience, which is this one unless another came first. */
  claimAudience(audience: string): Promise<string>;
  lockWindow(key: string): Promise<Window>;
  setWindow(key: string, window: Window): Promise<void>;
}

/** Runs a transaction that sees, after each lock, all that was committed before it. */
export type Admissions = <T>(work: (tx: AdmissionTx) => Promise<T>) => Promise<T>;

export interface ManagerParts {
  authority: ManagerKind;
  /** Requests a minute, for each user, project and operation. */
  quota: number;
  readKeyset(): Uint8Array;
  admissions: Admissions;
  manage(user: User, request: Request): Promise<object>;
}

export type Answer = { result: object } | { retryAfter: number };

interface Trusted {
  keyset: string;
  verify: AssertionVerifier;
}

export class Manager {
  readonly #parts: ManagerParts;
  #file?: { text: string; trusted: Promise<Trusted> };
  /** Once the database has failed, only a new process is believed to be sound. */
  failure?: PeppermillError;

  constructor(parts: ManagerParts) {
    this.#parts = parts;
  }

  /** Throws unless the database answers and this replica has the pinned keyset. */
  checkReady(): Promise<void> {
    return this.#watch(async () => {
      const trusted = await this.#trust();
      await this.#parts.admissions((tx) => requirePinned(tx, trusted));
    });
  }

  /** `readBody` is called only for a caller whose assertion holds. */
  handle(assertion: string, readBody: () => Promise<Uint8Array>): Promise<Answer> {
    return this.#watch(async () => {
      const trusted = await this.#trust();
      const user = await trusted.verify(assertion);
      const request = parseJson(Request, await readBody(), "The request");
      const retryAfter = await this.#parts.admissions((tx) =>
        this.#admit(tx, trusted, user, request)
      );
      return retryAfter ? { retryAfter } : { result: await this.#parts.manage(user, request) };
    });
  }

  async #admit(
    tx: AdmissionTx,
    trusted: Trusted,
    { subject }: User,
    request: Request,
  ): Promise<number> {
    const { operation, projectId } = request;
    const looks = operation === "inspect" || operation === "pending";
    await requirePinned(tx, trusted);
    await requirePermission(tx, projectId, subject, looks ? "look" : "act");
    const key = `${projectId} ${operation} ${subject}`;
    // Looking twice is no replay.
    const name = looks ? newId() : digestOf("request", request).slice(0, 32);
    const charged = charge(
      await tx.lockWindow(key),
      name,
      this.#parts.quota,
      (await tx.clock()).now,
    );
    if (typeof charged === "number") return charged;
    await tx.setWindow(key, charged);
    return 0;
  }

  /** The file is read each time, and goes to the database only when it has changed. */
  #trust(): Promise<Trusted> {
    const bytes = this.#parts.readKeyset();
    const text = new TextDecoder().decode(bytes);
    if (this.#file?.text !== text) this.#file = { text, trusted: this.#pin(bytes) };
    return this.#file.trusted;
  }

  async #pin(bytes: Uint8Array): Promise<Trusted> {
    const { authority, admissions } = this.#parts;
    const refuse = (problem: string) => new PeppermillError("keyset_refused", problem);
    const { next, verify } = await Promise.try(async () => {
      const next = parseJson(Keyset, bytes, "The keyset");
      return { next, verify: await assertionVerifier(next) };
    }).catch(({ message }) => Promise.reject(refuse(message)));
    if (next.authority !== authority) {
      throw refuse(`The keyset is that of the ${next.authority} manager.`);
    }
    const keyset = canonical(next);
    await admissions(async (tx) => {
      if (await tx.pinned() === keyset) return;
      await tx.lockKeysets();
      const pinned = await tx.pinned();
      if (pinned) requireSuccession(JSON.parse(pinned), next);
      if (pinned === keyset) return;
      if (await tx.claimAudience(`${next.issuer} ${next.audience}`) !== authority) {
        throw refuse("Another manager has this audience. Each needs one of its own.");
      }
      await tx.pin(next.generation, keyset);
      const detail = { generation: next.generation, keys: next.keys.map(({ kid }) => kid) };
      const audit = auditAs(tx, { actor: `${authority}-manager` }, await bestTime(tx), newId());
      await audit([{ action: `${authority}.keyset`, detail }]);
    });
    return { keyset, verify };
  }

  async #watch<T>(work: () => Promise<T>): Promise<T> {
    if (this.failure) throw this.failure;
    try {
      return await work();
    } catch (thrown) {
      const error = explain(thrown);
      if (
        /^(store_unavailable|store_newer|commit_unknown|(schema|role)_mismatch)$/.test(error.code)
      ) this.failure ??= error;
      if (error.code === "store_busy") this.#file = undefined;
      throw error;
    }
  }
}

/** A replica whose file is behind might still believe a key that was revoked. */
async function requirePinned(tx: AdmissionTx, { keyset }: Trusted): Promise<void> {
  if (await tx.pinned() === keyset) return;
  throw new PeppermillError(
    "keyset_refused",
    "A later keyset is pinned.",
    "Give this replica the current file.",
  );
}
