/** What every HTTPS client shares: trust files, a time-out, no redirects and a bounded reply. @module */
import { LARGEST_PEM, readAll, readHanded, readPublic } from "./input.ts";

export const REDIRECTS = [301, 302, 303, 307, 308];

/** A client that also trusts the CAs in `ca`, and shows its `own` certificate, where those files exist. */
export function httpsClient(
  { ca, own }: { ca: string; own?: { certificate: string; key: string } },
  options?: { http2: boolean },
): Deno.HttpClient {
  const text = (bytes?: Uint8Array) => new TextDecoder().decode(bytes);
  const trusted = text(readPublic(ca, LARGEST_PEM));
  const cert = own && text(readPublic(own.certificate, LARGEST_PEM));
  const shown = cert ? { cert, key: text(readHanded(own.key, LARGEST_PEM)) } : {};
  return Deno.createHttpClient({ caCerts: trusted ? [trusted] : [], ...shown, ...options });
}

export interface HttpRequest extends Pick<RequestInit, "method" | "headers" | "body"> {
  client: Deno.HttpClient;
  /** For the whole call, including the reply's body. */
  timeout: number;
}

/** Follows no redirect, because that could take the request's credentials to another host. */
export function sendRequest(
  url: string | URL,
  { timeout, ...init }: HttpRequest,
): Promise<Response> {
  return fetch(url, { ...init, redirect: "manual", signal: AbortSignal.timeout(timeout) });
}

export type Reply = { answered: true; status: number; headers: Headers; body: Uint8Array };
export type Outcome = Reply | { answered: false; reason: string };

/** Sends a request and reads its reply. A redirect, or a reply that is too long, is no answer. */
export async function exchange(
  url: string,
  { largestReply, ...request }: HttpRequest & { largestReply: number },
): Promise<Outcome> {
  try {
    const { status, headers, body: stream } = await sendRequest(url, request);
    const body = await readAll(stream, largestReply, "the reply");
    if (REDIRECTS.includes(status)) return { answered: false, reason: "it redirects" };
    return { answered: true, status, headers, body };
  } catch (error) {
    return { answered: false, reason: reasonOf(error as Error) };
  }
}

/** Why a call failed, as part of a sentence. Each URL is cut after its host, since it may be signed. */
export function reasonOf({ message, cause }: Error): string {
  const reason = (cause as Error | undefined)?.message ?? message;
  return reason.replace(/(https?:\/\/[^/\s]+)[^\s)]*/g, "$1").replace(/\.$/, "");
}
