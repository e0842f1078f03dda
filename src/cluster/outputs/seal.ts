/** Sealing and opening outputs. Each has a data key of its own, wrapped by the key that was active. @module */
import { Buffer } from "node:buffer";
import {
  type Clock,
  clockFault,
  clockLost,
  earliestTime,
  unwitnessed,
} from "../../core/ledger/clock.ts";
import { PeppermillError } from "../../platform/errors.ts";
import { formatInstant } from "../../platform/time.ts";
import { decrypt, encrypt, KEY_BYTES } from "./cipher.ts";
import type { Wrapper } from "./kms_ports.ts";

/** All of it is bound to the ciphertext as associated data. */
export interface Terms {
  outputId: string;
  keyId: string;
  sealedAt: number;
  expiresAt: number;
  /** Canonical JSON, in the clear. */
  metadata: string;
}

export interface Stored extends Terms {
  wrappedKey: string;
  ciphertext: Uint8Array;
}

/** It is `stale` if the key is not the active one, or the time is not the store's. */
export type Insertion = "created" | "existing" | "removed" | "stale";

export interface OutputStore {
  /** The active key, and the time. */
  current(): Promise<Clock & { keyId: string | null }>;
  /** Takes one round trip, and holds the key's lock until its commit, so no destruction can pass it. */
  insert(output: Stored): Promise<Insertion>;
  find(outputId: string): Promise<(Stored & Clock & { holdIds: string[] }) | undefined>;
}

export interface Sealed {
  status: "created" | "existing";
  outputId: string;
  keyId: string;
  expiresAt: string;
}

/** The active key, and how far the store's clock is ahead. The store checks both with each seal. */
interface Cached {
  keyId: string;
  offset: number;
}

const ATTEMPTS = 4;

export class Sealer {
  #cached?: Cached;

  constructor(readonly store: OutputStore, readonly material: Wrapper) {}

  async seal(
    outputId: string,
    content: Uint8Array,
    metadata: string,
    retention: number,
  ): Promise<Sealed> {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const { keyId, offset } = this.#cached ?? await this.#refresh();
      const sealedAt = Date.now() + offset;
      const terms = { outputId, keyId, sealedAt, expiresAt: sealedAt + retention, metadata };
      const parts = await this.#encrypt(terms, content).catch(async (error) => {
        // The key may have been destroyed since the last seal.
        if ((await this.#refresh()).keyId === keyId) throw error;
      });
      const outcome = parts ? await this.store.insert({ ...terms, ...parts }) : "stale";
      if (outcome === "created") return describe(outcome, terms);
      if (outcome === "existing") return this.#replay(terms, content);
      if (outcome === "removed") throw gone(outputId);
      this.#cached = undefined;
    }
    throw new PeppermillError(
      "conflict",
      "The active key, or the clock, keeps changing.",
      "Try again.",
    );
  }

  /** An expired output opens only under a hold that it has. */
  async open(outputId: string, holdId?: string): Promise<Terms & { content: Uint8Array }> {
    const found = await this.store.find(outputId);
    if (!found) throw gone(outputId);
    const isHeld = holdId !== undefined && found.holdIds.includes(holdId);
    if (believedTime(found) >= found.expiresAt && !isHeld) {
      throw earliestTime(found) >= found.expiresAt ? gone(outputId) : unwitnessed(found);
    }
    const associated = associatedData(found);
    const dataKey = await this.material.unwrap(found.keyId, found.wrappedKey, associated);
    const content = dataKey && decrypt(dataKey, found.ciphertext, associated);
    dataKey?.fill(0);
    if (content) return { ...found, content };
    throw new PeppermillError("output_altered", `Output ${outputId} is not as it was sealed.`);
  }

  async #encrypt(
    terms: Terms,
    content: Uint8Array,
  ): Promise<Pick<Stored, "wrappedKey" | "ciphertext">> {
    const dataKey = crypto.getRandomValues(new Uint8Array(KEY_BYTES));
    const associated = associatedData(terms);
    try {
      return {
        wrappedKey: await this.material.wrap(terms.keyId, dataKey, associated),
        ciphertext: await encrypt(dataKey, content, associated),
      };
    } finally {
      dataKey.fill(0);
    }
  }

  async #refresh(): Promise<Cached> {
    const { keyId, ...clock } = await this.store.current();
    // Retention counts from this time, and can never be changed.
    const fault = clockFault(clock);
    if (fault) throw fault;
    if (keyId) return this.#cached = { keyId, offset: believedTime(clock) - Date.now() };
    throw new PeppermillError(
      "not_initialized",
      "No output key is active.",
      "Run `peppermill-output-retire rotate`.",
    );
  }

  /** The contents are compared in the clear, because a stored digest of one could be guessed at. */
  async #replay(asked: Terms, content: Uint8Array): Promise<Sealed> {
    const earlier = await this.open(asked.outputId);
    const same = earlier.metadata === asked.metadata &&
      Buffer.compare(earlier.content, content) === 0 &&
      earlier.expiresAt - earlier.sealedAt === asked.expiresAt - asked.sealedAt;
    if (same) return describe("existing", earlier);
    throw new PeppermillError(
      "mutation_conflict",
      `Output ${asked.outputId} was sealed with another content, metadata or retention.`,
    );
  }
}

function associatedData({ outputId, keyId, sealedAt, expiresAt, metadata }: Terms): Uint8Array {
  return Buffer.from(
    ["peppermill.output.v1", outputId, keyId, sealedAt, expiresAt, metadata].join("\0"),
  );
}

function believedTime({ now, lastEventAt }: Clock): number {
  if (!clockLost(now, lastEventAt)) return Math.max(now, lastEventAt ?? 0);
  throw new PeppermillError(
    "clock_suspect",
    `The database's clock reads ${formatInstant(now)}, too far back to tell what has expired.`,
  );
}

function describe(status: Sealed["status"], { outputId, keyId, expiresAt }: Terms): Sealed {
  return { status, outputId, keyId, expiresAt: formatInstant(expiresAt) };
}

function gone(outputId: string): PeppermillError {
  return new PeppermillError(
    "not_found",
    `There is no output ${outputId}, or it has expired. An ID is never used twice.`,
  );
}
