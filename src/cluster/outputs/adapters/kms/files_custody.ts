import {
  lookAtPrivate,
  publish,
  removeIfPresent,
  syncAndTidy,
  underLock,
} from "../../../../platform/files.ts";
import { KEY_BYTES } from "../../cipher.ts";
import type { CustodyAdapter } from "../../kms_ports.ts";
import { SUFFIX } from "./files.ts";

export const custody: CustodyAdapter = ({ folders: { "output-keys": folder } }) => {
  const locked = <T>(work: () => T) => underLock(folder, work);
  return {
    name: "files",
    create: (keyId) =>
      locked(() =>
        publish(folder, keyId + SUFFIX, crypto.getRandomValues(new Uint8Array(KEY_BYTES)))
      ),
    inspect: (keyId) =>
      locked(() => {
        // An absence counts only once it is durable, and no temporary file is a second name for the key.
        syncAndTidy(folder);
        return lookAtPrivate(`${folder}/${keyId}${SUFFIX}`, "file") ? "present" : "absent";
      }),
    destroy: (keyId) => locked(() => removeIfPresent(`${folder}/${keyId}${SUFFIX}`)),
  };
};
