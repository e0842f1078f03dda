/** Calling a manager. The client's files are `ca.pem`, `client.crt`, `client.key` and each login. @module */
import * as v from "valibot";
import { formatAddress } from "../../../platform/address.ts";
import { type Code, EXIT_STATUS, PeppermillError } from "../../../platform/errors.ts";
import { oneOf } from "../../../platform/fields.ts";
import { lockFolder, replace } from "../../../platform/files.ts";
import { exchange, httpsClient } from "../../../platform/https.ts";
import { readHanded } from "../../../platform/input.ts";
import { parseJson } from "../../../platform/json.ts";
import { SECOND } from "../../../platform/time.ts";
import { type ManagerSite, REQUEST_FOLDER, type Site } from "../../../site/site.ts";
import { planDigest } from "../approval.ts";
import { type ManagerKind, MANAGERS } from "../kinds.ts";
import type { Request, Shown } from "../protocol.ts";

const LIMITS = { timeout: 40 * SECOND, largestReply: 4 << 20 };

const Failure = v.object({
  error: v.object({
    code: oneOf(Object.keys(EXIT_STATUS) as Code[]),
    message: v.string(),
    hint: v.nullish(v.string(), null),
  }),
});

export class ManagerClient {
  readonly settings: ManagerSite;
  readonly http: Deno.HttpClient;
  readonly #folder: string;

  constructor(site: Site, readonly kind: ManagerKind) {
    const settings = site.managers[kind];
    if (!settings) {
      throw new PeppermillError(
        "sandbox_refused",
        `The site has no ${kind} manager.`,
        `Add \`managers.${kind}\` to the site.`,
      );
    }
    const folder = this.#folder = `${site.folders.config}/${REQUEST_FOLDER}`;
    this.settings = settings;
    const own = { certificate: `${folder}/client.crt`, key: `${folder}/client.key` };
    this.http = httpsClient({ ca: `${folder}/ca.pem`, own });
  }

  saveLogin(assertion: string): void {
    using _ = lockFolder(this.#folder);
    replace(this.#folder, `${this.kind}.assertion`, new TextEncoder().encode(assertion));
  }

  async call<Result>(request: v.InferInput<typeof Request>): Promise<Result> {
    const login = `Run \`peppermill-request login ${this.kind}\`.`;
    const assertion = new TextDecoder().decode(
      readHanded(`${this.#folder}/${this.kind}.assertion`, 16 * 1024),
    ).trim();
    if (!/^[\w.-]+$/.test(assertion)) {
      throw new PeppermillError("unauthenticated", "You are not logged in.", login);
    }
    const address = formatAddress(this.settings.address);
    const outcome = await exchange(`https://${address}${MANAGERS[this.kind].route}`, {
      client: this.http,
      method: "POST",
      headers: { authorization: `Bearer ${assertion}`, "content-type": "application/json" },
      body: JSON.stringify(request),
      ...LIMITS,
    });
    if (!outcome.answered) {
      throw new PeppermillError(
        "manager_unavailable",
        `The manager at ${address} did not answer: ${outcome.reason}.`,
        `Run it again. A private CA belongs in ${this.#folder}/ca.pem.`,
      );
    }
    const { status, body } = outcome;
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

  /** Checks the digest, so that a manager cannot show one plan and have another approved. */
  async callForPlan(request: v.InferInput<typeof Request>): Promise<Shown> {
    const shown = await this.call<Shown>(request);
    if (planDigest(shown.plan) === shown.digest) return shown;
    throw new PeppermillError(
      "proof_mismatch",
      "The manager's plan does not have the digest that it gave.",
    );
  }
}
