/** Pushing a bundle, and signing its lock. Nothing here depends on the time, so it can be repeated. @module */
import { PeppermillError } from "../../platform/errors.ts";
import {
  describe,
  type Descriptor,
  LOCK_ANNOTATION,
  MEDIA,
  type RepositoryWriter,
} from "./artifact.ts";
import { bytesOf, type Lock, lockDigest, type Manifest, signedBytes } from "./formats.ts";

export interface Packed {
  manifest: Manifest;
  bundle: Lock["bundle"];
  open(): BodyInit;
}

export interface Signer {
  keyId: string;
  privateKey: CryptoKey;
}

export async function publish(
  to: RepositoryWriter,
  repository: string,
  { manifest, bundle, open }: Packed,
  signer: Signer,
): Promise<Lock> {
  const { name, version, publisher } = manifest;
  const put = async (mediaType: string, bytes: Uint8Array<ArrayBuffer>): Promise<Descriptor> => {
    const descriptor = describe(mediaType, bytes);
    await to.putBlob(descriptor, () => bytes);
    return descriptor;
  };
  const title = { "org.opencontainers.image.title": `${name}-${version}.tar` };
  const layer = { mediaType: MEDIA.bundle, ...bundle, annotations: title };
  const common = { schemaVersion: 2 as const, mediaType: MEDIA.manifest };
  const image = {
    ...common,
    artifactType: MEDIA.package,
    config: describe(MEDIA.config, bytesOf(manifest)),
    layers: [layer],
  };

  const subject = describe(MEDIA.manifest, bytesOf(image));
  const { digest } = subject;
  const tagged = await to.resolveTag(version);
  if (tagged && tagged !== digest) {
    throw new PeppermillError(
      "conflict",
      `${repository} already has another version ${version}.`,
      "Pack it with a new version.",
    );
  }
  // Where tags are immutable, not even the same content can be put twice.
  if (!tagged) {
    await put(MEDIA.config, bytesOf(manifest));
    await to.putBlob(layer, open);
    // The tag keeps the registry from collecting it. Nothing ever resolves a package by its tag.
    await to.putManifest(image, version);
  }

  const lock: Lock = {
    format: 1,
    name,
    version,
    publisher,
    keyId: signer.keyId,
    locator: `${repository}@${digest}`,
    bundle,
  };
  const signature = new Uint8Array(
    await crypto.subtle.sign("Ed25519", signer.privateKey, signedBytes(lock)),
  );
  await to.putManifest({
    ...common,
    artifactType: MEDIA.signature,
    config: await put(MEDIA.empty, bytesOf({})),
    layers: [await put(MEDIA.ed25519, signature)],
    subject,
    annotations: { [LOCK_ANNOTATION]: lockDigest(lock) },
  });
  return lock;
}
