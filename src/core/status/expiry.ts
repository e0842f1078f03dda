/** Credentials that will soon expire, each with the command that renews it. @module */
import { quote } from "../../platform/shell.ts";
import { DAY, formatInstant } from "../../platform/time.ts";
import { type Credential, requireCredential } from "../credentials/credential.ts";
import { DEFAULT_LIFETIME } from "../credentials/fields.ts";
import { lifetimeOf } from "../rollover/lifetime.ts";
import {
  type Finding,
  firstOfEach,
  MOST_NAMED,
  run,
  type StatusHome,
  type StatusTx,
} from "./finding.ts";

/** A credential that is already being replaced is left to the findings about its rollover. */
export function checkExpiry(home: StatusHome, now: number, within: number): Promise<Finding[]> {
  return home.store.read(async (tx) => {
    const findings: Finding[] = [];
    const expiring = await tx.rollovers.expiring(now, now + within, MOST_NAMED + 1);
    for (const { credentialId, rolloverId } of expiring) {
      const credential = await requireCredential(tx, credentialId);
      const { subject, expiresAt } = credential;
      findings.push({
        level: "warning",
        code: "credentials_expiring",
        message: `Credential ${credentialId} of ${subject} expires at ${formatInstant(expiresAt)}.`,
        fix: rolloverId
          ? `It can be renewed once ${rolloverId}, which brings it to its holder, is finished.`
          : run(await renewal(tx, credential, within)),
      });
    }
    return firstOfEach(findings);
  });
}

/** The replacement lasts long enough not to be reported as expiring too. */
async function renewal(tx: StatusTx, credential: Credential, within: number): Promise<string> {
  const { credentialId, subject } = credential;
  const days = Math.ceil((within < DEFAULT_LIFETIME ? DEFAULT_LIFETIME : within + DAY) / DAY);
  if (!await tx.rollovers.isDelivered(credentialId)) {
    return `peppermill rollover start ${credentialId} --expires ${days}d`;
  }
  const lifetime = await lifetimeOf(tx, credential);
  const isShort = "after" in lifetime && lifetime.after <= within;
  return `peppermill-deliver rotate ${quote(subject)}${isShort ? ` --expires ${days}d` : ""}`;
}
