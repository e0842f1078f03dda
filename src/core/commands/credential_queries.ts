/** The commands that read credentials. @module */
import { PeppermillError } from "../../platform/errors.ts";
import { Duration, Id, oneOf } from "../../platform/fields.ts";
import { formatInstant, formatOptional } from "../../platform/time.ts";
import {
  type Credential,
  requireCredential,
  standing,
  STANDINGS,
} from "../credentials/credential.ts";
import { Scopes, Subject } from "../credentials/fields.ts";
import { parseToken } from "../credentials/token.ts";
import { PRECISION } from "../credentials/usage.ts";
import { type Denial, holds, principalOf } from "../credentials/verify.ts";
import { timeOf } from "../ledger/clock.ts";
import { argument, type Command, command, optional, repeated, required } from "./command.ts";
import type { AdminHome } from "./home.ts";
import { pageOptions, printList } from "./listing.ts";
import { readToken } from "./terminal.ts";

const VERSIONS_SHOWN = 20;

const DENIALS: Record<Denial, string> = {
  missing: "there is none",
  malformed: "it is malformed, or its checksum is wrong",
  unknown: "no credential has it",
  wrong_secret: "its secret is wrong, or was rotated",
  revoked: "it is revoked",
  disabled: "its subject is disabled",
  expired: "it has expired",
  pending: "it is not valid yet",
};

export function credentialQueries(home: AdminHome): Record<string, Command> {
  const credential = `${home.program} credential`;
  const now = () => home.store.read(async (tx) => timeOf(await tx.clock()));

  async function describe(credentials: Credential[], at: number) {
    const lastUsed = await home.lastUsed(credentials);
    return credentials.map((credential, i) => ({
      credentialId: credential.credentialId,
      subject: credential.subject,
      state: standing(credential, at),
      name: credential.name,
      scopes: credential.scopes,
      rate: credential.rate,
      version: credential.version,
      scheme: credential.scheme,
      keyId: credential.keyId,
      createdAt: formatInstant(credential.createdAt),
      notBefore: formatOptional(credential.notBefore),
      expiresAt: formatOptional(credential.expiresAt),
      lastUsedAt: formatOptional(lastUsed[i]),
    }));
  }

  return {
    verify: command({
      brief: "Check the token on stdin, as the gate would",
      examples: [`${credential} verify --scope read < token`],
      options: { scope: repeated(Scopes, "SCOPE", "A scope that it must hold") },
      async run({ scope }, out) {
        const verdict = await home.verifier.verify(readToken());
        if (verdict.outcome === "unavailable") {
          const { code, message, hint } = verdict.error;
          // A suspect clock refuses a change with status 1, which here would say that the token is bad.
          throw new PeppermillError(
            code === "clock_suspect" ? "time_unknown" : code,
            message,
            hint,
          );
        }
        if (verdict.outcome !== "valid") {
          throw new PeppermillError(
            "denied",
            `The token is not valid: ${DENIALS[verdict.outcome]}.`,
          );
        }
        const lacking = scope.filter((one) => !holds(verdict.credential, [one]));
        if (lacking.length === 0) return out.record(principalOf(verdict.credential));
        throw new PeppermillError(
          "insufficient_scope",
          `The token lacks the scope ${lacking.join(", ")}.`,
        );
      },
    }),
    inspect: command({
      brief: "Check the form and checksum of the token on stdin; needs no home",
      examples: [`${credential} inspect < token`],
      options: {},
      run(_, out) {
        const token = readToken();
        const claim = parseToken(token);
        if (claim && claim.scheme !== "imported") {
          const checksum = claim.scheme === "native" ? "ok" : null;
          return out.record({ scheme: claim.scheme, credentialId: claim.lookupId, checksum });
        }
        throw new PeppermillError(
          "denied",
          token.startsWith("pmill_")
            ? "The token is mistyped or cut short: its length or checksum is wrong."
            : "That is not a Peppermill token.",
          "An imported key has no form to check. Use `credential verify` for it.",
        );
      },
    }),
    list: command({
      brief: "List credentials",
      examples: [
        `${credential} list --subject user:alice`,
        `${credential} list --unused-for 90d`,
        `${credential} list --all --json > credentials.jsonl`,
      ],
      options: {
        subject: optional(Subject, "TYPE:ID", "Only this subject's"),
        key: optional(Id, "KEY", "Only those on this key"),
        state: optional(oneOf(STANDINGS), "STATE", `Only those that are ${STANDINGS.join(", ")}`),
        expiring: optional(Duration, "D", "Only those that expire within this time"),
        unusedFor: optional(Duration, "D", "Only live ones with no use recorded for this long"),
        ...pageOptions(Id),
      },
      async run({ subject, key, state, expiring, unusedFor, ...page }, out) {
        const at = await now();
        const live = (expiring ?? unusedFor) !== undefined || state === "active" ||
          state === "pending";
        const filter = {
          subject,
          key,
          liveAt: live ? at : undefined,
          only: state,
          expiresBefore: state === "expired"
            ? at + 1
            : expiring === undefined
            ? undefined
            : at + expiring,
        };
        await printList(out, page, {
          name: "credentials",
          columns: [
            "credentialId",
            "subject",
            "state",
            "name",
            "scopes",
            "keyId",
            "expiresAt",
            "lastUsedAt",
          ],
          fetch: async (after, limit) =>
            describe(
              await home.store.read((tx) => tx.credentials.list({ ...filter, after, limit })),
              at,
            ),
          cursor: (row) => row.credentialId,
          keep(row) {
            const seen = row.lastUsedAt
              ? Date.parse(row.lastUsedAt) + PRECISION
              : Date.parse(row.createdAt);
            return row.state === (state ?? row.state) &&
              (unusedFor === undefined || seen + unusedFor <= at);
          },
        });
      },
    }),
    show: command({
      brief: `Show a credential and its last ${VERSIONS_SHOWN} versions`,
      examples: [`${credential} show ID`],
      options: { credentialId: argument(required(Id, "ID", "The credential")) },
      async run({ credentialId }, out) {
        const [latest, history, openRolloverId = null] = await home.store.read(async (tx) =>
          [
            await requireCredential(tx, credentialId),
            await tx.credentials.history(credentialId, VERSIONS_SHOWN),
            await tx.credentials.openRollover(credentialId),
          ] as const
        );
        const shown = { ...(await describe([latest], await now()))[0], openRolloverId };
        const versions = history.map(({ version, state, keyId, createdAt }) => (
          { version, state, keyId, createdAt: formatInstant(createdAt) }
        ));
        if (!out.json) {
          out.record(shown);
          out.text("");
        }
        out.table({ ...shown, versions }, versions, ["version", "state", "keyId", "createdAt"]);
      },
    }),
  };
}
