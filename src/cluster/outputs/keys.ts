/** Output keys: making the next one active, and destroying one that no output uses. @module */
import { destroy, type DestructionTx } from "../../core/ledger/destruction.ts";
import { type Caller, type Done, mutate, step, type Store } from "../../core/ledger/mutation.ts";
import { PeppermillError } from "../../platform/errors.ts";
import { shorten } from "../../platform/fields.ts";
import { randomText } from "../../platform/ids.ts";
import { formatInstant } from "../../platform/time.ts";
import type { Custody } from "./kms_ports.ts";

export interface OutputKey {
  keyId: string;
  /** The name of the KMS that has it. */
  authority: string;
  /** `retiring` and `retired` are the stored names of a destruction that is prepared, and complete. */
  state: "creating" | "active" | "inactive" | "retiring" | "retired";
  createdAt: number;
}

export interface OutputKeyTx extends DestructionTx {
  outputKeys: {
    /** In the order of their IDs. */
    list(
      filter: { keyId?: string; state?: OutputKey["state"]; after?: string; limit: number },
    ): Promise<OutputKey[]>;
    add(key: OutputKey): Promise<void>;
    setState(keyId: string, state: "active" | "inactive"): Promise<void>;
    /** Waits for the seals under way with this key, and keeps new ones out until the commit. */
    lock(keyId: string): Promise<void>;
    isUsed(keyId: string): Promise<boolean>;
  };
}

export interface OutputKeyHome {
  store: Store<OutputKeyTx>;
  custody: Custody;
}

/** Makes the first key, or the next. The ID is committed before the material exists, so none is orphaned. */
export async function rotateOutputKey(
  { store, custody }: OutputKeyHome,
  caller: Caller,
  { activeLost = false } = {},
): Promise<Done<{ keyId: string }>> {
  // A key made in the wrong place would stop every seal, and vouch for that place in a destruction.
  const current = await store.read((tx) => find(tx, { state: "active" }));
  requireSameKms(current, custody);
  if (current && !activeLost) {
    await requirePresent(custody, current.keyId, "If the key is lost for good, add --active-lost.");
  }
  const operation = "output_key.reserve";
  const reservation = { caller: step(caller, "reserve"), operation, request: {} };
  const { keyId } = await mutate(store, reservation, async (tx, createdAt) => {
    const unfinished = await find(tx, { state: "creating" });
    requireSameKms(unfinished, custody);
    if (unfinished) return { result: { keyId: unfinished.keyId }, events: [] };
    const keyId = `o${randomText(11).toLowerCase()}`;
    await tx.outputKeys.add({ keyId, authority: custody.name, state: "creating", createdAt });
    return { result: { keyId }, events: [{ action: operation, keyId }] };
  });
  // A crash from here on leaves the key `creating`, and the next run takes it up. The state is read
  // again, because a replay must not remake a key that has been destroyed since.
  if (await store.read((tx) => find(tx, { keyId, state: "creating" }))) {
    await custody.create(keyId);
    await requirePresent(custody, keyId);
  }
  return mutate(store, { caller, operation: "output_key.rotate", request: {} }, async (tx) => {
    if (!await find(tx, { keyId, state: "creating" })) return { result: { keyId }, events: [] };
    const previous = await find(tx, { state: "active" });
    if (previous) await tx.outputKeys.setState(previous.keyId, "inactive");
    await tx.outputKeys.setState(keyId, "active");
    return {
      result: { keyId },
      events: [{ action: "output_key.activate", keyId, detail: { previous: previous?.keyId } }],
    };
  });
}

export async function destroyOutputKey(
  { store, custody }: OutputKeyHome,
  caller: Caller,
  keyId: string,
): Promise<Done<{ keyId: string; proof: string; preparedAt: string; completedAt: string }>> {
  const { key, active } = await store.read(async (tx) => ({
    key: await find(tx, { keyId }),
    active: await find(tx, { state: "active" }),
  }));
  if (!key) {
    throw new PeppermillError(
      "not_found",
      `There is no output key ${shorten(keyId)}.`,
      "See `peppermill-output-retire list`.",
    );
  }
  requireSameKms(key, custody);
  if (key.state === "active" || key.state === "creating") {
    throw new PeppermillError(
      "key_in_use",
      `Output key ${keyId} is ${key.state}.`,
      "Run `peppermill-output-retire rotate` first.",
    );
  }
  // The KMS is asked outside any transaction. A missing key is a fault, unless another run has
  // prepared its destruction meanwhile, and then `permit` is not called.
  const missing = key.state === "inactive" && await custody.inspect(keyId) === "absent";

  const done = await destroy(store, caller, {
    operation: "output_key.retire",
    keyId,
    terms: custody.name,
    async permit(tx) {
      if (missing) {
        throw unavailable(
          `Output key ${keyId} is missing, and its destruction was never prepared.`,
        );
      }
      await tx.outputKeys.lock(keyId);
      if (!await tx.outputKeys.isUsed(keyId)) return;
      throw new PeppermillError(
        "key_in_use",
        `Outputs still use key ${keyId}.`,
        "Wait until they have expired, and `peppermill-output-gc` has removed them.",
      );
    },
    places: [custody.name],
    async erase() {
      // The wrong server or an empty folder lacks every key, so its absence there would prove nothing.
      await requirePresent(custody, active!.keyId);
      if (await custody.inspect(keyId) === "present") await custody.destroy(keyId);
      const presence = await custody.inspect(keyId);
      if (presence === "present") throw unavailable(`Output key ${keyId} is still there.`);
      if (presence === "absent") return;
      throw new PeppermillError(
        "deletion_scheduled",
        `The deletion of output key ${keyId} is scheduled.`,
        "Run it again once the KMS has deleted the key.",
      );
    },
  });
  const { preparedAt, completedAt } = (await store.read((tx) => tx.destructions.get(keyId)))!;
  return {
    ...done,
    preparedAt: formatInstant(preparedAt),
    completedAt: formatInstant(completedAt!),
  };
}

async function find(
  tx: OutputKeyTx,
  filter: Partial<Pick<OutputKey, "keyId" | "state">>,
): Promise<OutputKey | undefined> {
  return (await tx.outputKeys.list({ ...filter, limit: 1 }))[0];
}

function requireSameKms(key: OutputKey | undefined, { name }: Custody): void {
  if (!key || key.authority === name) return;
  throw unavailable(
    `Output key ${key.keyId} is kept by ${key.authority}, and this build is bound to ${name}.`,
  );
}

async function requirePresent(custody: Custody, keyId: string, more?: string): Promise<void> {
  if (await custody.inspect(keyId) === "present") return;
  throw unavailable(`Output key ${keyId} should be in ${custody.name}, and is not.`, more);
}

function unavailable(message: string, more = ""): PeppermillError {
  const hint = `Check that this is the right keyring or KMS, and whole. ${more}`;
  return new PeppermillError("key_unavailable", message, hint.trim());
}
