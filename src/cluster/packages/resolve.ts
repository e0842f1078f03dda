/** From a lock to the evidence that a registry holds exactly that release, signed by its publisher. @module */
import { readAll } from "../../platform/input.ts";
import { digestOf } from "../../platform/json.ts";
import {
  type Descriptor,
  LOCK_ANNOTATION,
  MEDIA,
  ociDigest,
  OciManifest,
  OwnManifest,
  type RepositoryReader,
} from "./artifact.ts";
import { bundleSize, inspectBundle, type Sink } from "./bundle.ts";
import {
  bytesOf,
  LARGEST_MANIFEST,
  locate,
  type Lock,
  lockDigest,
  Manifest,
  parsePart,
  refuse,
} from "./formats.ts";
import { requireSigned, type Trust, trustedKey } from "./trust.ts";

const MOST_CACHED = 64;
const MOST_REFERRERS = 32;

export interface Evidence {
  /** The same whenever, and from whichever copy, it is resolved. */
  digest: string;
  manifest: Manifest;
}

/** Its cache lasts as long as it does, which is one run. */
export class Resolver {
  readonly #cache = new Map<string, Evidence>();

  constructor(readonly trust: Trust, readonly open: (repository: string) => RepositoryReader) {}

  /** The publisher's key must be valid at `at`. With a sink, the bundle is fetched whatever is cached. */
  async resolve(lock: Lock, at: number, sink?: Sink): Promise<Evidence> {
    const publicKey = trustedKey(this.trust, lock, at);
    const key = `${lock.locator} ${lockDigest(lock)}`;
    const evidence = (!sink && this.#cache.get(key)) || await this.#fetch(lock, publicKey, sink);
    if (this.#cache.set(key, evidence).size > MOST_CACHED) {
      this.#cache.delete(this.#cache.keys().next().value!);
    }
    return evidence;
  }

  /** No byte of the bundle is asked for before the signature holds. */
  async #fetch(lock: Lock, publicKey: string, sink?: Sink): Promise<Evidence> {
    const source = this.open(locate(lock).repository);
    const manifest = await readManifest(source, lock);
    const signature = await findSignature(source, lock);
    await requireSigned(lock, publicKey, signature);
    await inspectBundle(manifest, source.blob(lock.bundle), sink);
    const evidence = { lock: lockDigest(lock), signature: signature.toHex(), manifest };
    return { digest: digestOf("evidence", evidence), manifest };
  }
}

async function readManifest(source: RepositoryReader, lock: Lock): Promise<Manifest> {
  const bytes = await source.manifest(locate(lock).digest) ??
    refuse(`There is no ${lock.locator}.`);
  const { artifactType, config, layers } = parsePart(OwnManifest, bytes, "The OCI manifest");
  const [layer] = layers;
  const isPackage = artifactType === MEDIA.package && config.mediaType === MEDIA.config &&
    layer.mediaType === MEDIA.bundle;
  if (!isPackage) refuse(`${lock.locator} is not a Peppermill package.`);
  if (layer.digest !== lock.bundle.digest || layer.size !== lock.bundle.size) {
    refuse("The package's layer is not the lock's bundle.");
  }
  const text = await readBlob(source, config, LARGEST_MANIFEST);
  const manifest = parsePart(Manifest, text, "The package's manifest");
  if (ociDigest(bytesOf(manifest)) !== config.digest) {
    refuse("The package's manifest is not in canonical form.");
  }
  for (const field of ["name", "version", "publisher"] as const) {
    if (manifest[field] !== lock[field]) refuse(`The package's ${field} is not the lock's.`);
  }
  if (bundleSize(manifest) !== layer.size) {
    refuse("The bundle's size is not what its manifest declares.");
  }
  return manifest;
}

/** An index may lack annotations and types, so only what it does say rules a referrer out. */
async function findSignature(
  source: RepositoryReader,
  lock: Lock,
): Promise<Uint8Array<ArrayBuffer>> {
  const subject = locate(lock).digest;
  const wanted = lockDigest(lock);
  const referrers = await source.referrers(subject, MEDIA.signature);
  const candidates = referrers.filter(({ mediaType, digest, artifactType, annotations }) =>
    mediaType === MEDIA.manifest && digest.startsWith("sha256:") &&
    [MEDIA.signature, MEDIA.empty].includes(artifactType || MEDIA.empty) &&
    (annotations?.[LOCK_ANNOTATION] ?? wanted) === wanted
  );
  if (candidates.length > MOST_REFERRERS) {
    refuse(`The package has over ${MOST_REFERRERS} referrers that may be its signature.`);
  }
  const found: Uint8Array[] = [];
  for (const digest of new Set(candidates.map(({ digest }) => digest))) {
    const bytes = await source.manifest(digest);
    const referrer = bytes && parsePart(OciManifest, bytes, "A referrer");
    const signs = referrer?.artifactType === MEDIA.signature &&
      referrer.subject?.digest === subject;
    if (signs && referrer.annotations?.[LOCK_ANNOTATION] === wanted) found.push(bytes!);
  }
  if (found.length !== 1) {
    refuse(`The package has ${found.length} signatures for this lock, and needs exactly one.`);
  }
  const [layer] = parsePart(OwnManifest, found[0], "The signature's manifest").layers;
  if (layer.mediaType !== MEDIA.ed25519 || layer.size !== 64) {
    refuse("The signature is not an Ed25519 signature.");
  }
  return readBlob(source, layer, 64);
}

function readBlob(
  source: RepositoryReader,
  descriptor: Descriptor,
  most: number,
): Promise<Uint8Array<ArrayBuffer>> {
  if (descriptor.size > most) {
    refuse(`A part of the package has ${descriptor.size} bytes, and may have ${most}.`);
  }
  return readAll(source.blob(descriptor), most, "A part of the package");
}
