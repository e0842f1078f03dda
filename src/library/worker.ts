/**
 * A Worker's side of a delivery: it reads the token file, notices a replacement, and opens a session
 * with the new token, after which the old one can be revoked.
 *
 * ```ts ignore
 * using worker = openWorker({ tokenFile: "/run/crawler/token", gate: "http://gate:7480" });
 * await fetch(url, { headers: { authorization: `Bearer ${await worker.token()}` } });
 * ```
 * @module
 */
// It does not import the shared HTTPS client, which would tie a Worker to Deno.
import { readFile } from "node:fs/promises";

export interface WorkerOptions {
  tokenFile: string;
  /** The URL of a cluster's gate. */
  gate: string;
  /** Learns of each trouble that did not stop the Worker. The default writes to stderr. */
  onError?: (error: Error) => void;
}

export interface WorkerCredential extends Disposable {
  /** The token for the next request. It rejects only if there has never been one. */
  token(): Promise<string>;
}

/** An idle Worker looks at the file this often, so that its delivery is observed too. */
const IDLE_CHECK = 5000;
const RETRY = 1000;
const SESSION_TIMEOUT = 5000;

/** The gate has refused the token itself. After any other failure, it may have opened the session. */
const REFUSED = [401, 403, 409];

export function openWorker(
  { tokenFile, gate, onError = console.error }: WorkerOptions,
): WorkerCredential {
  const url = `${gate.replace(/\/$/, "")}/session`;
  /** The token that requests are given. */
  let current: string | undefined;
  /** The last token that opened a session. */
  let confirmed: string | undefined;
  /** The last token that was tried, and when to try it again. */
  let tried = { token: "", retryAt: 0 };
  let sessionUnderWay: Promise<void> | undefined;

  async function openSession(token: string): Promise<void> {
    const status = await fetch(url, {
      method: "POST",
      headers: { authorization: `Bearer ${token}` },
      redirect: "error",
      signal: AbortSignal.timeout(SESSION_TIMEOUT),
    }).then(async ({ body, status }) => (await body?.cancel(), status)).catch(() => 0);
    if (status === 201) confirmed = token;
    // A refused token gives way to the last one that worked. Any other is used at once.
    if (!REFUSED.includes(status)) current = token;
    else if (current === token) current = confirmed ?? token;
    tried = { token, retryAt: status === 201 ? Infinity : performance.now() + RETRY };
    if (status !== 201) throw new Error(`${url} opened no session: ${status || "no answer"}.`);
  }

  async function token(): Promise<string> {
    try {
      const found = (await readFile(tokenFile, "utf8")).trim();
      if (!/^[!-~]+$/.test(found)) throw new Error(`${tokenFile} holds no token.`);
      // Requests wait for a new token's session, so that none starts with the old one after it.
      const isNew = found !== tried.token;
      if (isNew || performance.now() > tried.retryAt) {
        sessionUnderWay ??= openSession(found).finally(() => sessionUnderWay = undefined);
      }
      if (isNew || !current) await sessionUnderWay;
      else sessionUnderWay?.catch(onError);
    } catch (error) {
      if (!current) throw error;
      onError(error as Error);
    }
    return current ?? Promise.reject(new Error(`The gate refused the token in ${tokenFile}.`));
  }

  const timer = setInterval(() => token().catch(onError), IDLE_CHECK);
  timer.unref();
  return { token, [Symbol.dispose]: () => clearInterval(timer) };
}
