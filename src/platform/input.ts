/** Bounded reads of what others provide: configuration, secret files and streams. @module */
import { PeppermillError } from "./errors.ts";
import { lookAt } from "./files.ts";
import { quote } from "./shell.ts";

export const LARGEST_PEM = 1 << 20;

/**
 * The content of a secret file that was handed to this process, perhaps as a Kubernetes Secret or a
 * systemd credential: behind links, and root's with a group that may read it.
 */
export function readHanded(path: string, most: number): Uint8Array | undefined {
  const found = lookAt(path);
  if (!found) return undefined;
  const { isFile, uid, mode, size } = found.isSymlink ? Deno.statSync(path) : found;
  if (!isFile || (uid !== Deno.uid() && uid !== 0) || mode! & (uid === 0 ? 0o037 : 0o077)) {
    throw new PeppermillError(
      "unsafe_file",
      `${path} is not a private file (user ${uid}, mode ${(mode! & 0o777).toString(8)}).`,
      `Make it this user's, and run \`chmod 600 ${quote(path)}\`. One of root's may have mode 440.`,
    );
  }
  if (size <= most) return Deno.readFileSync(path);
  throw new PeppermillError("unsafe_file", `${path} is longer than ${most} bytes.`);
}

/** The content of a file that is no secret, such as a certificate. Links are followed. */
export function readPublic(path: string, most: number): Uint8Array | undefined {
  if (!lookAt(path)) return undefined;
  const { isFile, size } = Deno.statSync(path);
  if (isFile && size <= most) return Deno.readFileSync(path);
  throw new PeppermillError("invalid_input", `${path} is not a file of up to ${most} bytes.`);
}

/** Reads a file that must exist. */
export function required(path: string, read: (path: string) => Uint8Array | undefined): Uint8Array {
  const bytes = read(path);
  if (bytes) return bytes;
  throw new PeppermillError(
    "not_initialized",
    `There is no ${path}.`,
    "Go to the home's folder, or put the file there.",
  );
}

/** All of a stream, unless it is longer than `most`. */
export async function readAll(
  stream: AsyncIterable<Uint8Array> | null,
  most: number,
  what: string,
): Promise<Uint8Array<ArrayBuffer>> {
  const pieces: Uint8Array[] = [];
  let size = 0;
  for await (const piece of stream ?? []) {
    if ((size += piece.length) > most) {
      throw new PeppermillError("invalid_input", `${what} is longer than ${most} bytes.`);
    }
    pieces.push(new Uint8Array(piece));
  }
  const whole = new Uint8Array(size);
  let at = 0;
  for (const piece of pieces) {
    whole.set(piece, at);
    at += piece.length;
  }
  return whole;
}
