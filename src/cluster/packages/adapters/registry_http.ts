/** Requests to one listed registry: HTTPS, explicit credentials, and no redirect but a blob's. @module */
import * as v from "valibot";
import { PeppermillError } from "../../../platform/errors.ts";
import { record } from "../../../platform/fields.ts";
import { httpsClient, reasonOf, REDIRECTS, sendRequest } from "../../../platform/https.ts";
import { readAll, readHanded } from "../../../platform/input.ts";
import { parseJson } from "../../../platform/json.ts";
import { SECOND, within } from "../../../platform/time.ts";
import { REGISTRY_FILES, type Site } from "../../../site/site.ts";
import { LARGEST_DOCUMENT } from "../formats.ts";

const TIMEOUT = 15 * SECOND;

/** A blob gets the time-out, plus the time that it needs at this many bytes a millisecond. */
const SLOWEST_RATE = 256 * 1024 / SECOND;

const MOST_REDIRECTS = 3;
const PIECE = 256 * 1024;

const Logins = v.record(
  v.string(),
  record({ username: v.string("must be text"), password: v.string("must be text") }),
  "must be an object",
);
const Token = v.object({ token: v.optional(v.string()), access_token: v.optional(v.string()) });

export interface Call {
  method?: string;
  headers?: Record<string, string>;
  /** Called for each attempt. */
  body?: () => BodyInit;
  /** The size of the blob that is sent or asked for. Only the answer to a blob's GET may redirect. */
  blob?: number;
  /** Set for an API that a registry may lack, which they say in many ways. */
  optional?: boolean;
}

function isAbsence({ status }: Response, { optional }: Call): boolean {
  return status === 404 || (!!optional && [...REDIRECTS, 400, 405, 406].includes(status));
}

export class RegistryHttp {
  readonly #allowed: Site["registries"][string];
  readonly #client: Deno.HttpClient;
  readonly #basic?: string;
  #authorization?: string;

  /** `scope` is what a bearer token is asked for. */
  constructor({ registries, folders }: Site, readonly host: string, readonly scope: string) {
    if (!Object.hasOwn(registries, host)) throw unlisted(`The registry ${host}`, "registries");
    this.#allowed = registries[host];
    // One large stream is twice as fast over HTTP/1.1.
    this.#client = httpsClient({ ca: `${folders.config}/${REGISTRY_FILES.ca}` }, { http2: false });
    const path = `${folders.config}/${REGISTRY_FILES.logins}`;
    const file = readHanded(path, LARGEST_DOCUMENT);
    const login = file && parseJson(Logins, file, path)[host];
    this.#basic = login &&
      `Basic ${new TextEncoder().encode(`${login.username}:${login.password}`).toBase64()}`;
  }

  /** Gives a success, or a reply that means "not there". `path` may be a URL that the registry gave. */
  async send(path: string, call: Call = {}): Promise<Response> {
    let response = await this.#call(new URL(path, this.#origin), call);
    for (let hops = 0; !isAbsence(response, call) && REDIRECTS.includes(response.status); hops++) {
      await response.body?.cancel();
      const next = URL.parse(response.headers.get("location") ?? "", response.url);
      if (call.blob === undefined || call.method || !next || hops === MOST_REDIRECTS) {
        throw this.failure(`redirects, which is followed only for a blob, ${MOST_REDIRECTS} times`);
      }
      response = await this.#call(next, call);
    }
    if (response.ok || isAbsence(response, call)) return response;
    const said = new TextDecoder().decode(await this.document(response).catch(() => undefined));
    const reason = /"code": ?"([A-Z_]{1,40})"/.exec(said)?.[1];
    const denied = response.status === 401 || response.status === 403;
    throw this.failure(
      `answered ${response.status}${reason ? `, ${reason}` : ""}`,
      denied ? `Check its entry in ${REGISTRY_FILES.logins} in the config folder.` : undefined,
    );
  }

  /** Only a blob may lie on another host. Its URL is signed, and takes the place of our credentials. */
  async #call(url: URL, call: Call): Promise<Response> {
    if (url.origin !== this.#origin) {
      if (call.blob === undefined) throw this.failure(`points to ${url.host}`);
      this.#requireListed(url, "blobs");
      return this.#fetch(url, call);
    }
    const response = await this.#fetch(url, call, this.#authorization);
    if (response.status !== 401) return response;
    await response.body?.cancel();
    this.#authorization = await this.#authorize(response.headers.get("www-authenticate") ?? "");
    return this.#fetch(url, call, this.#authorization);
  }

  get #origin(): string {
    return `https://${this.host}`;
  }

  /** The body, piece by piece. A piece is valid until the next is asked for. */
  async *read({ body }: Response): AsyncGenerator<Uint8Array> {
    const reader = body?.getReader({ mode: "byob" });
    try {
      for (let buffer = new ArrayBuffer(PIECE); reader;) {
        const { done, value } = await unlessSilent(
          reader.read(new Uint8Array(buffer), { min: PIECE }),
        );
        if (value?.length) yield value;
        if (done) return;
        buffer = value.buffer;
      }
    } catch (error) {
      throw this.failure(`broke off: ${reasonOf(error as Error)}`);
    } finally {
      reader?.cancel().catch(() => {});
    }
  }

  document(response: Response): Promise<Uint8Array> {
    return readAll(this.read(response), LARGEST_DOCUMENT, "A document").catch((error) => {
      throw error.code === "invalid_input"
        ? new PeppermillError("package_refused", error.message)
        : error;
    });
  }

  failure(problem: string, hint = "Run it again."): PeppermillError {
    return new PeppermillError(
      "registry_unavailable",
      `The registry ${this.host} ${problem}.`,
      hint,
    );
  }

  #fetch(
    url: URL,
    { method, headers, body, blob = 0 }: Call,
    authorization?: string,
  ): Promise<Response> {
    const reply = sendRequest(url, {
      client: this.#client,
      method,
      // A compressed reply could be far larger than it looks.
      headers: { "accept-encoding": "identity", ...headers, ...authorization && { authorization } },
      body: body?.(),
      timeout: Math.ceil(TIMEOUT + blob / SLOWEST_RATE),
    });
    // A registry is silent while it receives an upload, so only the time-out bounds that.
    return (body ? reply : unlessSilent(reply)).catch((error) => {
      throw this.failure(
        `did not answer: ${reasonOf(error)}`,
        `Run it again. A private CA belongs in ${REGISTRY_FILES.ca} in the config folder.`,
      );
    });
  }

  /** Gives the Authorization header that answers a challenge, if there are credentials for it. */
  async #authorize(challenge: string): Promise<string | undefined> {
    if (!/^bearer /i.test(challenge)) return this.#basic;
    const parameter = (name: string) =>
      new RegExp(`[ ,]${name}="([^"]*)"`, "i").exec(challenge)?.[1];
    const realm = URL.parse(parameter("realm") ?? "");
    if (!realm) throw this.failure("names no place to get a token");
    if (realm.origin !== this.#origin) this.#requireListed(realm, "auth");
    if (parameter("service")) realm.searchParams.set("service", parameter("service")!);
    realm.searchParams.set("scope", this.scope);
    const response = await this.#fetch(realm, {}, this.#basic);
    const bytes = await this.document(response);
    if (response.status === 401 || response.status === 403) return undefined;
    if (!response.ok) throw this.failure(`has a token service that answered ${response.status}`);
    const given = await Promise.try(() => parseJson(Token, bytes, "")).catch(() => undefined);
    const token = given?.token ?? given?.access_token ?? "";
    if (/^[!-~]+$/.test(token)) return `Bearer ${token}`;
    throw this.failure("gave no token");
  }

  #requireListed({ protocol, host }: URL, use: "auth" | "blobs"): void {
    if (protocol === "https:" && this.#allowed[use].includes(host)) return;
    throw unlisted(
      `${this.host} sends us to ${protocol}//${host}, which`,
      `registries."${this.host}".${use}`,
    );
  }
}

/** However large a blob is, its registry may not fall silent. */
function unlessSilent<T>(pending: Promise<T>): Promise<T> {
  return within(TIMEOUT, pending, () => new Error("it timed out"));
}

function unlisted(what: string, setting: string): PeppermillError {
  return new PeppermillError(
    "sandbox_refused",
    `${what} is not listed in the site.`,
    `If it is trusted and uses HTTPS, add it to \`${setting}\`.`,
  );
}
