/** The material authority: whatever keeps the output keys. It is handed in, and never chosen here. @module */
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

/** What retirement needs. Each call can be repeated, and throws whenever it cannot be sure. */
export interface Custody {
  /** Recorded with each key, so that no other authority's silence counts as its absence. */
  readonly name: string;
  /** Makes the key, unless it is there. */
  create(keyId: string): Promise<void>;
  inspect(keyId: string): Promise<Presence>;
  /** Deletes the key, or schedules that. */
  destroy(keyId: string): Promise<void>;
}

/** An adapter is a module that exports one of these as `custody`. */
export type CustodyAdapter = (site: Pick<Site, "folders" | "outputs">) => Custody;
