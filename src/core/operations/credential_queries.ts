/** The operations that read credentials. @module */
import { Duration, Id, oneOf } from "../../platform/fields.ts";
import { formatInstant, formatOptional } from "../../platform/time.ts";
import {
  type Credential,
  requireCredential,
  type Standing,
  standing,
  STANDINGS,
} from "../credentials/credential.ts";
import { Subject } from "../credentials/fields.ts";
import type { Scheme } from "../credentials/token.ts";
import { PRECISION } from "../credentials/usage.ts";
import { timeOf } from "../ledger/clock.ts";
import type { AdminHome } from "./home.ts";
import { listing } from "./listing.ts";
import { operation } from "./operation.ts";
import { optional, required } from "./parameter.ts";

const VERSIONS_SHOWN = 20;

type Home = Pick<AdminHome, "store" | "lastUsed">;

/** A credential as users see it. */
export interface CredentialView {
  credentialId: string;
  subject: string;
  state: Standing;
  name: string | null;
  scopes: string[];
  rate: string | null;
  version: number;
  scheme: Scheme;
  keyId: string;
  createdAt: string;
  notBefore: string | null;
  expiresAt: string | null;
  lastUsedAt: string | null;
}

export const listCredentials = listing({
  brief: "List credentials",
  name: "credentials",
  cursor: Id,
  filter: {
    subject: optional(Subject, "TYPE:ID", "Only this subject's"),
    key: optional(Id, "KEY", "Only those on this pepper"),
    state: optional(oneOf(STANDINGS), "STATE", `Only those that are ${STANDINGS.join(", ")}`),
    expiring: optional(Duration, "D", "Only those that expire within this time"),
    unusedFor: optional(Duration, "D", "Only live ones with no use recorded for this long"),
  },
  async select(home: Home, { subject, key, state, expiring, unusedFor }) {
    const now = await home.store.read(async (tx) => timeOf(await tx.clock()));
    const isLive = (expiring ?? unusedFor) !== undefined || state === "active" ||
      state === "pending";
    const expiresWithin = state === "expired" ? 1 : expiring;
    const filter = {
      subject,
      key,
      only: state,
      liveAt: isLive ? now : undefined,
      expiresBefore: expiresWithin === undefined ? undefined : now + expiresWithin,
    };
    return {
      async fetch(after, limit) {
        const found = await home.store.read((tx) =>
          tx.credentials.list({ ...filter, after, limit })
        );
        return viewsOf(home, found, now);
      },
      cursor: (row: CredentialView) => row.credentialId,
      keep: (row: CredentialView) =>
        row.state === (state ?? row.state) &&
        (unusedFor === undefined || unusedSince(row) + unusedFor <= now),
    };
  },
});

export const showCredential = operation({
  brief: `Show a credential and its last ${VERSIONS_SHOWN} versions`,
  input: { credentialId: required(Id, "ID", "The credential") },
  async run(home: Home, { credentialId }) {
    const { latest, history, openRolloverId, now } = await home.store.read(async (tx) => ({
      latest: await requireCredential(tx, credentialId),
      history: await tx.credentials.history(credentialId, VERSIONS_SHOWN),
      openRolloverId: await tx.credentials.openRollover(credentialId) ?? null,
      now: timeOf(await tx.clock()),
    }));
    const [view] = await viewsOf(home, [latest], now);
    const versions = history.map(({ version, state, keyId, createdAt }) => (
      { version, state, keyId, createdAt: formatInstant(createdAt) }
    ));
    return { ...view, openRolloverId, versions };
  },
});

async function viewsOf(
  home: Home,
  credentials: Credential[],
  now: number,
): Promise<CredentialView[]> {
  const lastUsed = await home.lastUsed(credentials);
  return credentials.map((credential, i) => ({
    credentialId: credential.credentialId,
    subject: credential.subject,
    state: standing(credential, now),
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

/** A use is recorded at most once within `PRECISION`, so the true last use may be that much later. */
function unusedSince({ lastUsedAt, createdAt }: CredentialView): number {
  return lastUsedAt ? Date.parse(lastUsedAt) + PRECISION : Date.parse(createdAt);
}
