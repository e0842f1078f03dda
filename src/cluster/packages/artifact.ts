/** How a package and its signature lie in a registry, and the port through which they are reached. @module */
import { createHash } from "node:crypto";
import * as v from "valibot";
import { wholeNumber } from "../../platform/fields.ts";
import { OciDigest } from "./formats.ts";

export const MEDIA = {
  manifest: "application/vnd.oci.image.manifest.v1+json",
  index: "application/vnd.oci.image.index.v1+json",
  empty: "application/vnd.oci.empty.v1+json",
  package: "application/vnd.peppermill.package.v1",
  config: "application/vnd.peppermill.package.config.v1+json",
  bundle: "application/vnd.peppermill.package.bundle.v1.tar",
  signature: "application/vnd.peppermill.signature.v1",
  /** The 64 bytes, and nothing else. */
  ed25519: "application/vnd.peppermill.signature.v1.ed25519",
};

/** On a signature's manifest: the digest of the lock that it signs. */
export const LOCK_ANNOTATION = "peppermill.lock.digest";

const Annotations = v.nullish(v.record(v.string(), v.string()));

export const Descriptor = v.looseObject({
  mediaType: v.string("must be text"),
  digest: v.string("must be text"),
  size: wholeNumber(0, Number.MAX_SAFE_INTEGER),
  artifactType: v.nullish(v.string("must be text")),
  annotations: Annotations,
});
export type Descriptor = v.InferOutput<typeof Descriptor>;

const Blob = v.object({ ...Descriptor.entries, digest: OciDigest });

export const OciManifest = v.object({
  schemaVersion: v.literal(2, "must be 2"),
  artifactType: v.optional(v.string("must be text")),
  config: Descriptor,
  layers: v.array(Descriptor, "must be a list"),
  subject: v.optional(Descriptor),
  annotations: Annotations,
});

/** A package's or a signature's, each of which has exactly one layer. */
export const OwnManifest = v.object({
  ...OciManifest.entries,
  config: Blob,
  layers: v.strictTuple([Blob], "must be one layer"),
});

export const Index = v.looseObject({
  mediaType: v.nullish(v.literal(MEDIA.index, "must be that of an index")),
  manifests: v.nullish(v.array(Descriptor, "must be a list"), []),
});

export function ociDigest(bytes: Uint8Array): string {
  return `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
}

export function describe(mediaType: string, bytes: Uint8Array): Descriptor {
  return { mediaType, digest: ociDigest(bytes), size: bytes.length };
}

/** One repository of a listed registry. Whatever it gives for a digest has that digest. */
export interface RepositoryReader {
  manifest(digest: string): Promise<Uint8Array | undefined>;
  /** Throws at its end, or at its first surplus byte, unless it is as described. */
  blob(descriptor: Pick<Descriptor, "digest" | "size">): AsyncIterable<Uint8Array>;
  /** All of them that are of this type, and perhaps others. */
  referrers(digest: string, artifactType: string): Promise<Descriptor[]>;
}

export interface RepositoryWriter {
  putBlob(descriptor: Descriptor, open: () => BodyInit): Promise<void>;
  /** Under a tag, or else under its digest. One with a `subject` is listed among that one's referrers. */
  putManifest(manifest: v.InferOutput<typeof OciManifest>, tag?: string): Promise<void>;
  /** The digest that a tag names, if it is taken. */
  resolveTag(tag: string): Promise<string | undefined>;
}
