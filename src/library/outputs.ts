/**
 * Stores and reads a model's outputs, encrypted, in a cluster's database.
 *
 * ```ts ignore
 * await using outputs = openOutputs({ config: "config", material: fileKeyring("output-keys") });
 * await outputs.seal("run-7", "The answer", { retention: "30d" });
 * const { content } = await outputs.open("run-7");
 * ```
 * @module
 */
import * as v from "valibot";
import { outputStore } from "../cluster/outputs/adapters/sql_outputs.ts";
import type { Wrapper } from "../cluster/outputs/kms_ports.ts";
import { type Sealed, Sealer } from "../cluster/outputs/seal.ts";
import { Database } from "../cluster/postgres/database.ts";
import { explain, PeppermillError } from "../platform/errors.ts";
import { Duration, MutationId, parse, record } from "../platform/fields.ts";
import { canonical } from "../platform/json.ts";
import { DAY, formatInstant, HOUR, SECOND } from "../platform/time.ts";
import { placesOf } from "../site/file.ts";

export { fileKeyring } from "../cluster/outputs/adapters/kms/files.ts";
export { type VaultOptions, vaultTransit } from "../cluster/outputs/adapters/kms/vault.ts";
export type { Custody, CustodyAdapter, Presence } from "../cluster/outputs/kms_ports.ts";
export type { Sealed, Wrapper };

export type Metadata = Record<string, string | number | boolean | null>;

export interface Opened {
  content: Uint8Array;
  metadata: Metadata;
  keyId: string;
  sealedAt: string;
  expiresAt: string;
}

/** Each call rejects with a `PeppermillError`, and is safe to repeat. */
export interface Outputs extends AsyncDisposable {
  /** `retention` is such as `30d`, and cannot be changed. `metadata` is stored in the clear. */
  seal(
    outputId: string,
    content: string | Uint8Array,
    options: { retention: string; metadata?: Metadata },
  ): Promise<Sealed>;
  /** An expired output is not found, unless `hold` names a hold that it has. */
  open(outputId: string, options?: { hold?: string }): Promise<Opened>;
  /** Keeps an output from the GC, and with it its key from destruction, until it is released. */
  hold(outputId: string, holdId: string): Promise<void>;
  release(outputId: string, holdId: string): Promise<void>;
}

export interface OutputsOptions {
  /** The folder with `output-app.url`, and for a private CA `postgres-ca.pem`. */
  config: string;
  material: Wrapper;
  /** The default is 4. */
  connections?: number;
}

const LARGEST_OUTPUT = 1.5 * (1 << 20);
const LARGEST_METADATA = 4096;

const Content = v.pipe(
  v.union([
    v.instance(Uint8Array),
    v.pipe(v.string(), v.transform((text) => new TextEncoder().encode(text))),
  ], "must be text or bytes"),
  v.check(({ length }) => length <= LARGEST_OUTPUT, `must be ${LARGEST_OUTPUT} bytes at most`),
);

const Text = v.pipe(v.string(), v.check((text) => text.isWellFormed(), "must be well-formed text"));

const Scalar = v.union(
  [Text, v.pipe(v.number(), v.finite()), v.boolean(), v.null()],
  "must be text, a number, a boolean or null",
);

const isPlain = (value: unknown) => Object.prototype.toString.call(value) === "[object Object]";

const SealOptions = record({
  retention: v.pipe(
    Duration,
    v.check((time) => time >= HOUR && time <= 365 * DAY, "must be from 1h to 365d"),
  ),
  // By its entries, because `v.record` would drop a key such as `constructor` without a word.
  metadata: v.pipe(
    v.optional(v.custom<object>(isPlain, "must be an object"), {}),
    v.transform(Object.entries),
    v.array(v.tuple([Text, Scalar])),
    v.transform((entries) => canonical(Object.fromEntries(entries))),
    v.maxBytes(LARGEST_METADATA, `must be ${LARGEST_METADATA} bytes of JSON at most`),
  ),
});

const OpenOptions = record({ hold: v.optional(MutationId) });

export function openOutputs({ config, material, connections = 4 }: OutputsOptions): Outputs {
  const site = {
    folders: placesOf({ folders: { config } }).folders,
    postgres: { timeout: 30 * SECOND },
  };
  const database = new Database(site, "output-app", { connections });
  const store = outputStore(database);
  const sealer = new Sealer(store, material);
  const id = (text: string) => parse(MutationId, text, "The ID");
  const explained = <T>(work: () => Promise<T>) =>
    Promise.try(work).catch((error) => Promise.reject(explain(error)));
  return {
    seal: (outputId, content, options) =>
      explained(() => {
        const { retention, metadata } = parse(SealOptions, options, "Options");
        const checkedId = id(outputId);
        return sealer.seal(checkedId, parse(Content, content, "The content"), metadata, retention);
      }),
    open: (outputId, options = {}) =>
      explained(async () => {
        const { content, metadata, keyId, sealedAt, expiresAt } = await sealer.open(
          id(outputId),
          parse(OpenOptions, options, "Options").hold,
        );
        return {
          content,
          metadata: JSON.parse(metadata),
          keyId,
          sealedAt: formatInstant(sealedAt),
          expiresAt: formatInstant(expiresAt),
        };
      }),
    hold: (outputId, holdId) =>
      explained(async () => {
        if (await store.hold(id(outputId), id(holdId))) return;
        throw new PeppermillError(
          "not_found",
          `There is no output ${outputId}, or it has expired.`,
        );
      }),
    release: (outputId, holdId) => explained(() => store.release(id(outputId), id(holdId))),
    [Symbol.asyncDispose]: () => database[Symbol.asyncDispose](),
  };
}
