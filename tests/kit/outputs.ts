// A cluster that keeps outputs, with its output keys in files or in Vault.
import { fileKeyring, openOutputs, vaultTransit } from "@peppermill/peppermill/outputs";
import { emptyCluster } from "./cluster.ts";

/** `address` is where `peppermill-output-retire` reaches Vault. */
export async function withOutputs(server, vault, { address = vault?.address, site } = {}) {
  const outputs = vault ? { adapter: "vault", hosts: [address] } : {};
  const home = await emptyCluster(server, { site: { outputs, ...site } });
  await home.ok("setup init");
  await vault?.furnish(home.path("config/kms"), "output-retire");
  await vault?.furnish(home.path("app"), "output-app");
  const material = vault
    ? vaultTransit({ address: vault.address, folder: home.path("app") })
    : fileKeyring(home.path("output-keys"));
  const opened = openOutputs({ config: home.path("config"), material });
  /** As the superuser, past every trigger. */
  const force = (statement) => home.sql("SET session_replication_role = replica", statement);
  return Object.assign(home, {
    material,
    force,
    outputs: opened,
    seal: (id, content = id, options) => opened.seal(id, content, { retention: "1h", ...options }),
    text: async (id, options) => new TextDecoder().decode((await opened.open(id, options)).content),
    rotate: async () => (await home.ok("retire rotate")).keyId,
    /** Makes outputs due for the GC. They no longer open. */
    expire: (where = "true") => force(`UPDATE outputs SET expires_at = 1 WHERE ${where}`),
    keys: async () => (await home.ok("retire list")).keys,
    [Symbol.asyncDispose]: opened[Symbol.asyncDispose],
  });
}
