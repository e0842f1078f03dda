/** Calling a manager. The client's files are `ca.pem`, `client.crt`, `client.key` and each login. @module */
import * as v from "valibot";
import { formatAddress } from "../../../platform/address.ts";
import { type Code, CODES, PeppermillError } from "../../../platform/errors.ts";
import { oneOf } from "../../../platform/fields.ts";
import { lockFolder, replace } from "../../../platform/files.ts";
import { httpsClient, reasonOf } from "../../../platform/https.ts";
import { readAll, readHanded } from "../../../platform/input.ts";
import { parseJson } from "../../../platform/json.ts";
import { SECOND } from "../../../platform/time.ts";
import { type ManagerSite, REQUEST_FOLDER, type Site } from "../../../site/site.ts";
import { planDigest } from "../approval.ts";
import { type ManagerKind, MANAGERS } from "../kinds.ts";
import type { Request, Shown } from "../protocol.ts";

const TIMEOUT = 40 * SECOND;
const LARGEST_REPLY = 4 << 20;

const Failure = v.object({
  error: v.object({
    code: oneOf(Object.keys(CODES) as Code[]),
    message: v.string(),
    hint: v.nullish(v.string(), null),
  }),
});

export class ManagerClient {
  readonly settings: ManagerSite;
  readonly http: Deno.HttpClient;
  readonly #folder: string;

  constructor(site: Site, readonly authority: ManagerKind) {
    const settings = site.managers[authority];
    if (!settings) {
      throw new PeppermillError(
        "sandbox_refused",
        `This build knows no ${authority} manager.`,
        `Add \`managers.${authority}\` to the site, and build again.`,
      );
    }
    const folder = this.#folder = `${site.folders.config}/${REQUEST_FOLDER}`;
    this.settings = settings;
    this.http = httpsClient({
      ca: `${folder}/ca.pem`,
      certificate: `${folder}/client.crt`,
      key: `${folder}/client.key`,
    });
  }

  keep(assertion: string): void {
    using _ = lockFolder(this.#folder);
    replace(this.#folder, `${this.authority}.assertion`, new TextEncoder().encode(assertion));
  }

  async call<Result>(request: v.InferInput<typeof Request>): Promise<Result> {
    const login = `Run \`peppermill-request login ${this.authority}\`.`;
    const assertion = new TextDecoder().decode(
      readHanded(`${this.#folder}/${this.authority}.assertion`, 16 * 1024),
    ).trim();
    if (!/^[\w.-]+$/.test(assertion)) {
      throw new PeppermillError("unauthenticated", "You are not logged in.", login);
    }
    const address = formatAddress(this.settings.address);
    const [status, body] = await fetch(`https://${address}${MANAGERS[this.authority].route}`, {
      client: this.http,
      method: "POST",
      headers: { authorization: `Bearer ${assertion}`, "content-type": "application/json" },
      body: JSON.stringify(request),
      redirect: "error",
      signal: AbortSignal.timeout(TIMEOUT),
    }).then(async ({ status, body }) =>
      [status, await readAll(body, LARGEST_REPLY, "The reply")] as const
    ).catch((error) => {
      throw new PeppermillError(
        "manager_unavailable",
        `The manager at ${address} did not answer: ${reasonOf(error)}.`,
        `Run it again. A private CA belongs in ${this.#folder}/ca.pem.`,
      );
    });
    if (status === 200) return parseJson(v.any(), body, "The reply");
    const { code, message, hint } = parseJson(Failure, body, `The reply (${status})`).error;
    throw new PeppermillError(
      code,
      message,
      code === "unauthenticated"
        ? `${login} If that does not help, log out at the provider first. The manager's log says what it refused.`
        : hint,
    );
  }

  /** What is shown is exactly what the digest stands for, whatever the manager says. */
  async callForPlan<Result extends Shown>(request: v.InferInput<typeof Request>): Promise<Result> {
    const shown = await this.call<Result>(request);
    if (planDigest(shown.plan) === shown.digest) return shown;
    throw new PeppermillError(
      "proof_mismatch",
      "The manager's plan does not have the digest that it gave.",
    );
  }
}
