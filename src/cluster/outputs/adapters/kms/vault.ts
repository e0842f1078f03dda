/** Output keys in the Transit engine of Vault or OpenBao. Each is called `peppermill-<key ID>`. @module */
import * as v from "valibot";
import { PeppermillError } from "../../../../platform/errors.ts";
import { exchange, httpsClient } from "../../../../platform/https.ts";
import { readHanded, required } from "../../../../platform/input.ts";
import { parseJson } from "../../../../platform/json.ts";
import { pause, SECOND } from "../../../../platform/time.ts";
import type { Wrapper } from "../../kms_ports.ts";

export interface VaultOptions {
  /** `host:port`. It is always reached by HTTPS. */
  address: string;
  /** Holds the file `token`, which is read for each call, and for a private CA `ca.pem`. */
  folder: string;
  mount?: string;
  namespace?: string;
}

const LIMITS = { timeout: 10 * SECOND, largestReply: 1 << 20 };

const Reply = v.object({
  data: v.nullish(v.record(v.string(), v.unknown()), {}),
  errors: v.nullish(v.array(v.string())),
});
type Reply = v.InferOutput<typeof Reply> & { status: number };

export type Transit = (method: string, path: string, body?: object) => Promise<Reply>;

export const nameOf = (keyId: string): string => `peppermill-${encodeURIComponent(keyId)}`;

export function transit({ address, folder, mount = "transit", namespace }: VaultOptions): Transit {
  const client = httpsClient({ ca: `${folder}/ca.pem` });
  const once: Transit = async (method, path, body) => {
    const file = required(`${folder}/token`, (path) => readHanded(path, 4096));
    const token = new TextDecoder().decode(file).trim();
    if (!/^[!-~]+$/.test(token)) throw unanswered(`${folder}/token holds no token.`);
    const outcome = await exchange(`https://${address}/v1/${mount}/${path}`, {
      client,
      method,
      headers: {
        "x-vault-request": "true",
        "x-vault-token": token,
        ...namespace && { "x-vault-namespace": namespace },
      },
      body: JSON.stringify(body),
      ...LIMITS,
    });
    if (!outcome.answered) throw unanswered(`${outcome.reason}.`);
    const { status, body: bytes } = outcome;
    try {
      return { status, data: {}, ...bytes.length > 0 && parseJson(Reply, bytes, "the reply") };
    } catch (error) {
      throw unanswered((error as Error).message);
    }
  };
  // A replica that is behind answers 412, and a rate limit 429.
  return async (...call) => {
    for (let wait = 100;; wait *= 3) {
      const reply = await once(...call);
      if (![412, 429].includes(reply.status) || wait > SECOND) return reply;
      await pause(wait);
    }
  };
}

function unanswered(reason: string): PeppermillError {
  const hint = "Try again. A standby must forward requests, because no redirect is followed.";
  return new PeppermillError("kms_unavailable", `Vault did not answer: ${reason}`, hint);
}

/** Gives the data of a reply, and throws unless that is a success. */
export function accepted({ status, data, errors }: Reply): Reply["data"] {
  if (status === 200 || status === 204) return data;
  const said = errors?.join("; ").replace(/\s+/g, " ").trim().slice(0, 300) || "it gave no reason";
  throw new PeppermillError(
    "kms_unavailable",
    `Vault answered ${status}: ${said}.`,
    "Check that it is unsealed, and the token's policy against deploy/vault.",
  );
}

/** The token needs the policy deploy/vault/output-app.hcl, which cannot make a key. */
export function vaultTransit(options: VaultOptions): Wrapper {
  const call = transit(options);
  return {
    async wrap(keyId, dataKey, context) {
      const body = { plaintext: dataKey.toBase64(), associated_data: context.toBase64() };
      const reply = await call("POST", `encrypt/${nameOf(keyId)}`, body);
      return v.parse(v.string(), accepted(reply).ciphertext);
    },
    async unwrap(keyId, ciphertext, context) {
      const body = { ciphertext, associated_data: context.toBase64() };
      const reply = await call("POST", `decrypt/${nameOf(keyId)}`, body);
      const isAltered = /authentication failed|invalid ciphertext/.test(`${reply.errors}`);
      if (reply.status === 400 && isAltered) return undefined;
      return Uint8Array.fromBase64(v.parse(v.string(), accepted(reply).plaintext));
    },
  };
}
