// Managers, with assertions signed by keys that the tests hold.
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { makeCertificates } from "../../scripts/lib/certificates.ts";
import { MANAGERS } from "../../src/cluster/approvals/kinds.ts";
import { request } from "./home.ts";
import { freePort, scratch, spawn } from "./process.ts";

export const ISSUER = "https://id.example";

export async function signingKey(kid, alg = "EdDSA", options) {
  const { publicKey, privateKey } = await generateKeyPair(alg, options);
  return { kid, alg, privateKey, jwk: { ...await exportJWK(publicKey), kid, alg } };
}

export const KEY = await signingKey("first");

export const keysetOf = (kind, changes) => ({
  authority: kind,
  generation: 1,
  issuer: ISSUER,
  audience: `${kind}s`,
  purpose: "typ",
  assurance: [{ level: "multi_factor", acr: "gold", amr: ["pwd", "otp"] }],
  keys: [KEY.jwk],
  ...changes,
});

export function assertionOf(kind, sub, { key = KEY, header, ...claims } = {}) {
  const [now, { purpose }] = [Math.floor(Date.now() / 1000), MANAGERS[kind]];
  const usual = {
    iss: ISSUER,
    aud: `${kind}s`,
    sub,
    jti: `jti-${crypto.randomUUID()}`,
    purpose,
  };
  return new SignJWT({
    ...usual,
    iat: now,
    exp: now + 300,
    auth_time: now,
    acr: "gold",
    amr: ["pwd", "otp"],
    ...claims,
  })
    .setProtectedHeader({ alg: key.alg, kid: key.kid, typ: `peppermill-${purpose}+jwt`, ...header })
    .sign(key.privateKey);
}

let made;
export const certificates = () => made ??= makeCertificates(scratch());

export const managerSite = (kind, settings) => ({
  managers: { [kind]: { listen: `127.0.0.1:${freePort()}`, ...settings } },
});

/** Gives a home a manager's files, and the project shop, in which alice and bob are its admins. */
export async function equip(home, kind, keyset = keysetOf(kind)) {
  const from = await certificates();
  await home.sh(`umask 077; mkdir config/request; cd config
    for part in crt key; do cp ${from}/server.$part ${kind}-manager.$part; done
    cp ${from}/ca.pem request; cp ${from}/ca.pem ${kind}-manager-clients.pem`);
  await home.sql(
    "INSERT INTO projects VALUES ('shop', 0), ('other', 0)",
    `INSERT INTO role_bindings SELECT 'shop', 'user:' || name, '${kind}-admin', 0 FROM unnest('{alice,bob}'::text[]) name`,
  );
  return Object.assign(home, {
    setKeyset(value) {
      Deno.writeTextFileSync(
        this.path(`config/${kind}-manager-keyset.json`),
        JSON.stringify(value),
      );
      return this;
    },
    /** From now on `peppermill-request` is this user. */
    async as(user) {
      Deno.writeTextFileSync(
        home.path(`config/request/${kind}.assertion`),
        await assertionOf(kind, user),
        { mode: 0o600 },
      );
      return home;
    },
    async manager() {
      const manager = spawn([`${this.bin}/peppermill-${kind}-manager`], { cwd: this.dir });
      [, manager.url] = await manager.waitFor(/Listening on (\S+)\n/);
      const client = Deno.createHttpClient({ caCerts: [Deno.readTextFileSync(`${from}/ca.pem`)] });
      manager.get = (path, init) => request(manager.url + path, { client, ...init });
      /** `who` is a user's name, or a whole assertion. */
      manager.call = async (who, body) => {
        const authorization = `Bearer ${who.includes(".") ? who : await assertionOf(kind, who)}`;
        const init = {
          method: "POST",
          headers: { authorization },
          body: JSON.stringify({ projectId: "shop", ...body }),
        };
        const { status: http, body: text, headers } = await manager.get(
          MANAGERS[kind].route,
          init,
        );
        return { http, retryAfter: headers["retry-after"], ...JSON.parse(text) };
      };
      return manager;
    },
    /** Alice asks and Bob approves. Gives the plan's ID. */
    async approved(line, stdin) {
      const { plan: { planId }, digest } = await (await home.as("alice")).ok(
        `request ${kind} ${line}`,
        stdin,
      );
      await (await home.as("bob")).ok(
        `request ${kind} approve shop ${planId} --digest ${digest}`,
      );
      return planId;
    },
  }).setKeyset(keyset);
}
