/** Giving an imported pepper its material. No file is adopted without a proof that it is the one. @module */
import { sha256 } from "@noble/hashes/sha2.js";
import { PeppermillError } from "../../platform/errors.ts";
import { parseToken } from "../credentials/token.ts";
import { putCopies } from "../keys/copies.ts";
import { findKey, type KeyHome, type KeyState, requireKey } from "../keys/key.ts";
import { materialDigest, Pepper } from "../keys/pepper.ts";
import { requireRoom } from "../keys/room.ts";
import { activate } from "../keys/rotate.ts";
import { type Caller, type Done, mutate, type Outcome } from "../ledger/mutation.ts";
import type { ImportTx } from "./ports.ts";

/** The material digest that QingLong recorded, or a token that verifies under the material. */
export type Proof = { digest: string } | { token: string };

interface Bound {
  keyId: string;
  state: KeyState;
}

/** Backs the pepper up and stages it. It becomes active, or retired if another pepper is active. */
export async function bindKey(
  home: KeyHome<ImportTx>,
  caller: Caller,
  keyId: string,
  material: Uint8Array,
  proof: Proof,
): Promise<Done<Bound>> {
  const digest = materialDigest(material);
  const mutation = { caller, operation: "key.bind", request: { keyId, digest } };
  return await mutate(home.store, mutation, async (tx, now): Promise<Outcome<Bound>> => {
    const key = await requireKey(tx, keyId);
    if (key.digest === digest) return { result: { keyId, state: key.state }, events: [] };
    if (key.state !== "recovery_required") {
      throw new PeppermillError(
        "wrong_state",
        `Pepper ${keyId} is ${key.state}, with other material.`,
      );
    }
    await requireProof(tx, keyId, material, proof);
    await requireRoom(home, tx, keyId);
    // A crash before the commit leaves the files, and the pepper unbound. The next run finds them.
    await tx.imports.bind(keyId, putCopies(home, keyId, material));
    const detail = { digest, proof: "digest" in proof ? "digest" : "token" };
    const events = [{ action: "key.bind", keyId, detail }];
    if (await findKey(tx, "active")) {
      await tx.imports.retire(keyId, now);
      return { result: { keyId, state: "retired" }, events };
    }
    const activated = await activate(home, tx, { keyId, digest }, now);
    return { result: { keyId, state: "active" }, events: [...events, ...activated.events] };
  }).finally(() => material.fill(0));
}

async function requireProof(
  tx: ImportTx,
  keyId: string,
  material: Uint8Array,
  proof: Proof,
): Promise<void> {
  if ("digest" in proof) {
    const text = material.toBase64({ alphabet: "base64url", omitPadding: true });
    const summary = new TextEncoder().encode(`qinglong.local-owner-pepper.summary.v1\0${text}`);
    if (sha256(summary).toHex() === proof.digest) return;
    throw new PeppermillError(
      "proof_mismatch",
      `The file of pepper ${keyId} does not have the digest that the database records.`,
      "Name the keyring that belongs to this database.",
    );
  }
  const claim = parseToken(proof.token);
  const [credential] = claim?.scheme === "qinglong"
    ? await tx.credentials.get([claim.lookupId])
    : [];
  using pepper = new Pepper(material.slice());
  if (credential?.keyId === keyId && pepper.matches(claim!.message, credential.digest)) {
    return;
  }
  throw new PeppermillError(
    "proof_mismatch",
    `That token does not verify under that file as pepper ${keyId}.`,
    `Present a token of a credential that \`peppermill credential list --key ${keyId}\` shows.`,
  );
}
