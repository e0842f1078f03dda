/** A package's manifest, its lock, and the pointer that makes one active. @module */
import * as v from "valibot";
import { PeppermillError } from "../../platform/errors.ts";
import {
  asText,
  DnsLabel,
  Id,
  Instant,
  matching,
  record,
  wholeNumber,
} from "../../platform/fields.ts";
import { canonical, digestOf, parseJson } from "../../platform/json.ts";
import { ProjectId } from "../approvals/roles.ts";

const MIB = 1 << 20;
export const LARGEST_BUNDLE = 256 * MIB;
export const LARGEST_ENTRY = 4 * MIB;
export const LARGEST_MANIFEST = 64 * 1024;
export const LARGEST_DOCUMENT = 256 * 1024;
export const MOST_FILES = 256;

/** The first entry of a bundle. */
export const MANIFEST_NAME = "peppermill-package.json";

export const OciDigest = matching(
  /^sha256:[0-9a-f]{64}$/,
  "must be sha256: and 64 hexadecimal digits",
);
export const Version = matching(
  /^[0-9A-Za-z][\w.-]{0,63}$/,
  "must be up to 64 letters, digits and . _ -",
);

const HOST = "[a-z\\d.-]+(?::\\d{1,5})?";
const COMPONENT = "[a-z\\d]+(?:(?:\\.|_|__|-+)[a-z\\d]+)*";
const REPOSITORY = `(?=.{1,255}(?:@|$))${HOST}(?:/${COMPONENT})+`;

export const Repository = matching(
  new RegExp(`^${REPOSITORY}$`),
  "must be HOST/NAME in lower case, with no tag",
);

/** Relative, inside its folder, and short enough for a USTAR header's name. */
export const EntryPath = v.pipe(
  matching(
    /^[^\p{Cc}\p{Cs}\p{Bidi_Control}\\]+$/u,
    "must be a path without control characters or backslashes",
  ),
  v.check(
    (path) => path.split("/").every((part) => !/^\.{0,2}$/.test(part)),
    "must be relative, with no . or .. in it",
  ),
  v.maxBytes(100, "must be 100 bytes at most"),
);

const release = { name: DnsLabel, version: Version, publisher: DnsLabel };

export const Manifest = v.pipe(
  record({
    format: v.literal(1, "must be 1"),
    ...release,
    files: v.pipe(
      v.array(
        record({ path: EntryPath, size: wholeNumber(0, LARGEST_ENTRY), executable: v.boolean() }),
        "must be a list",
      ),
      v.maxLength(MOST_FILES, `must be ${MOST_FILES} at most`),
    ),
  }),
  v.check(
    ({ files }) => files.every(({ path }, i) => i === 0 || files[i - 1].path < path),
    "must list its files in order, each once",
  ),
  v.check(({ files }) => {
    // Also where the file system ignores case.
    const paths = [MANIFEST_NAME, ...files.map(({ path }) => path.normalize().toLowerCase())];
    return paths.every((path, i) =>
      !paths.some((other, j) => i !== j && `${other}/`.startsWith(`${path}/`))
    );
  }, "has two files whose paths collide"),
);
export type Manifest = v.InferOutput<typeof Manifest>;

/** A release, and nothing of where it is deployed. */
export const Lock = record({
  format: v.literal(1, "must be 1"),
  ...release,
  keyId: Id,
  /** Where the release is: its repository, and the digest of its OCI manifest. */
  locator: matching(
    new RegExp(`^${REPOSITORY}@sha256:[0-9a-f]{64}$`),
    "must be HOST/NAME@sha256:DIGEST",
  ),
  bundle: record({ digest: OciDigest, size: wholeNumber(1, LARGEST_BUNDLE) }),
});
export type Lock = v.InferOutput<typeof Lock>;

export function locate({ locator }: Lock): { repository: string; digest: string } {
  const [repository, digest] = locator.split("@");
  return { repository, digest };
}

/** The same release, where somebody has copied it to. */
export function relocate(lock: Lock, repository: string | undefined): Lock {
  return repository ? { ...lock, locator: `${repository}@${locate(lock).digest}` } : lock;
}

/** It leaves out the repository, so that a copy in another one has the same digest. */
export function lockDigest(lock: Lock): string {
  return digestOf("lock", { ...lock, locator: locate(lock).digest });
}

/** What the publisher's signing key signs. */
export function signedBytes(lock: Lock): Uint8Array<ArrayBuffer> {
  return new TextEncoder().encode(`peppermill.lock-signature.v1\0${lockDigest(lock)}`);
}

export const Pointer = record({
  format: v.literal(1, "must be 1"),
  projectId: ProjectId,
  generation: wholeNumber(1, 1e9),
  planId: Id,
  lock: Lock,
  /** When the executor found the publisher's key valid. */
  verifiedAt: asText(Instant),
});
export type Pointer = v.InferOutput<typeof Pointer>;

export function bytesOf(value: object): Uint8Array<ArrayBuffer> {
  return new TextEncoder().encode(canonical(value));
}

export function refuse(problem: string): never {
  throw new PeppermillError("package_refused", problem);
}

/** Parses a part of a package. What is malformed there is the package's fault, not the user's. */
export function parsePart<T>(
  schema: v.GenericSchema<unknown, T>,
  bytes: Uint8Array,
  place: string,
): T {
  try {
    return parseJson(schema, bytes, place);
  } catch (error) {
    return refuse((error as Error).message);
  }
}
