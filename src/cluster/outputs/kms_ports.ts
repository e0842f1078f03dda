/** The ports to the KMS, or folder, that keeps the output keys. A build or an application picks it. @module */
import type { Site } from "../../site/site.ts";

/** What an application needs. It must not be able to make a key, or to remake a destroyed one. */
export interface Wrapper {
  /** Encrypts a data key under the named key, bound to `context`. */
  wrap(keyId: string, dataKey: Uint8Array, context: Uint8Array): Promise<string>;
  /** Undefined if the key works, and `wrapped` or `context` is not as it was. */
  unwrap(keyId: string, wrapped: string, context: Uint8Array): Promise<Uint8Array | undefined>;
}

/** `scheduled`: it will be deleted later, unless somebody cancels that. */
export type Presence = "present" | "scheduled" | "absent";

/** What making and destroying output keys needs. Each call can be repeated, and throws whenever it cannot be sure. */
export interface Custody {
  /** Is recorded with each key, so that a key is never taken for absent because another KMS lacks it. */
  readonly name: string;
  /** Makes the key, unless it is there. */
  create(keyId: string): Promise<void>;
  inspect(keyId: string): Promise<Presence>;
  /** Deletes the key, or schedules that. */
  destroy(keyId: string): Promise<void>;
}

/** An adapter is a module that exports one of these as `custody`. */
export type CustodyAdapter = (site: Pick<Site, "folders" | "outputs">) => Custody;
