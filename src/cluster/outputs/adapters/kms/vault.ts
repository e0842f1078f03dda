/** Output keys in the Transit engine of Vault or OpenBao. Each is called `peppermill-<key ID>`. @module */
import * as v from "valibot";
import { PeppermillError } from "../../../../platform/errors.ts";
import { httpsClient, reasonOf } from "../../../../platform/https.ts";
import { readAll, readHanded, required } from "../../../../platform/input.ts";
import { parseJson } from "../../../../platform/json.ts";
import { pause, SECOND } from "../../../../platform/time.ts";
import type { Wrapper } from "../../material.ts";

export interface VaultOptions {
  /** `host:port`. It is always reached by HTTPS. */
  address: string;
  /** Holds the file `token`, which is read for each call, and for a private CA `ca.pem`. */
  folder: string;
  mount?: string;
  namespace?: string;
}

const TIMEOUT = 10 * SECOND;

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
    const token = new TextDecoder().decode(
      required(`${folder}/token`, (path) => readHanded(path, 4096)),
    ).trim();
    try {
      if (!/^[!-~]+$/.test(token)) throw new Error(`${folder}/token holds no token`);
      const response = await fetch(`https://${address}/v1/${mount}/${path}`, {
        client,
        method,
        headers: {
          "x-vault-request": "true",
          "x-vault-token": token,
          ...namespace && { "x-vault-namespace": namespace },
        },
        body: JSON.stringify(body),
        redirect: "manual",
        signal: AbortSignal.timeout(TIMEOUT),
      });
      const bytes = await readAll(response.body, 1 << 20, "The reply");
      if (response.status === 307) {
        throw new Error("it is a standby that does not forward requests");
      }
      return {
        status: response.status,
        ...bytes.length > 0 ? parseJson(Reply, bytes, "The reply") : { data: {} },
      };
    } catch (error) {
      throw new PeppermillError(
        "kms_unavailable",
        `Vault did not answer: ${reasonOf(error as Error).replace(/\.$/, "")}.`,
        "Try again.",
      );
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

/** The data of a reply that is a success. */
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
  const Text = v.string();
  return {
    async wrap(keyId, dataKey, context) {
      const body = { plaintext: dataKey.toBase64(), associated_data: context.toBase64() };
      return v.parse(
        Text,
        accepted(await call("POST", `encrypt/${nameOf(keyId)}`, body)).ciphertext,
      );
    },
    async unwrap(keyId, ciphertext, context) {
      const reply = await call("POST", `decrypt/${nameOf(keyId)}`, {
        ciphertext,
        associated_data: context.toBase64(),
      });
      if (
        reply.status === 400 && /authentication failed|invalid ciphertext/.test(`${reply.errors}`)
      ) return undefined;
      return Uint8Array.fromBase64(v.parse(Text, accepted(reply).plaintext));
    },
  };
}
