import { formatAddress } from "../../../../platform/address.ts";
import { KMS_FOLDER } from "../../../../site/site.ts";
import type { CustodyAdapter } from "../../kms_ports.ts";
import { accepted, nameOf, transit } from "./vault.ts";

/** The token needs the policy deploy/vault/output-retire.hcl, which cannot decrypt. */
export const custody: CustodyAdapter = ({ folders, outputs: { hosts, settings } }) => {
  const { mount = "transit", namespace } = settings;
  const call = transit({
    address: formatAddress(hosts[0]),
    folder: `${folders.config}/${KMS_FOLDER}`,
    mount,
    namespace,
  });
  return {
    name: ["vault", namespace, mount].filter(Boolean).join("/"),
    create: async (keyId) =>
      void accepted(await call("POST", `keys/${nameOf(keyId)}`, { type: "aes256-gcm96" })),
    async inspect(keyId) {
      const reply = await call("GET", `keys/${nameOf(keyId)}`);
      // A path that is not mounted is a 404 too, but one with an error in it.
      if (reply.status === 404 && reply.errors?.length === 0) return "absent";
      accepted(reply);
      return "present";
    },
    async destroy(keyId) {
      const path = `keys/${nameOf(keyId)}`;
      const allowed = await call("POST", `${path}/config`, { deletion_allowed: true });
      const deleted = await call("DELETE", path);
      // A key that is already gone is a 400. Only `inspect` says whether it is.
      for (const reply of [allowed, deleted]) if (reply.status !== 400) accepted(reply);
    },
  };
};
