import { LARGEST_PEM, readHanded, readPublic } from "./input.ts";

/** A client that trusts the authorities in `ca` too, and shows a certificate, where those files exist. */
export function httpsClient(
  files: { ca: string; certificate?: string; key?: string },
  options?: { http2: boolean },
): Deno.HttpClient {
  const text = (bytes?: Uint8Array) => bytes && new TextDecoder().decode(bytes);
  const ca = text(readPublic(files.ca, LARGEST_PEM));
  const cert = files.certificate && text(readPublic(files.certificate, LARGEST_PEM));
  const identity = cert ? { cert, key: text(readHanded(files.key!, LARGEST_PEM)) ?? "" } : {};
  return Deno.createHttpClient({ caCerts: ca ? [ca] : [], ...identity, ...options });
}

/** Why a fetch failed, without its URL, which may be signed. */
export function reasonOf({ message, cause }: Error): string {
  return ((cause as Error | undefined)?.message ?? message).replace(
    /(https?:\/\/[^/\s]+)[^\s)]*/g,
    "$1",
  );
}
