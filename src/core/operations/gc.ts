/** The operations of the GC, which alone destroys peppers. @module */
import { withAdvice } from "../../platform/advice.ts";
import { Id, readBy } from "../../platform/fields.ts";
import { DAY, parseDuration } from "../../platform/time.ts";
import {
  destroyKey,
  discardKey,
  type GcHome,
  type GcTx,
  previewDestruction,
} from "../keys/destroy.ts";
import { LEAST_RETENTION, MOST_RETENTION, type Retention } from "../keys/retention.ts";
import { compactAcknowledgements, type CompactionTx } from "../rollover/compact.ts";
import { change, operation } from "./operation.ts";
import {
  pageLimit,
  type Parameter,
  required,
  toggle,
  type Values,
  withDefault,
} from "./parameter.ts";

export type CollectorHome = GcHome<GcTx & CompactionTx>;

const keyId = required(Id, "KEY", "The pepper");
const destruction = {
  keyId,
  keepAcknowledgements: period("acknowledgements", "since its last acknowledgement"),
  keepAudit: period("audit", "since it retired or one of its credentials changed"),
  keepBackup: period("backup", "since it retired: how long you keep database backups"),
};

export const destroyPepper = change({
  brief: "Destroy a retired pepper, in the keyring and in its backup",
  input: destruction,
  run: (home: CollectorHome, input, caller) =>
    destroyKey(home, caller, input.keyId, retentionOf(input)),
});

export const listBlockers = operation({
  brief: "Say what blocks the destruction of a pepper, and until when",
  input: destruction,
  async run(home: CollectorHome, input) {
    const blockers = (await previewDestruction(home, input.keyId, retentionOf(input))).map(
      withAdvice,
    );
    return { status: "dry_run", keyId: input.keyId, ready: blockers.length === 0, blockers };
  },
});

export const discardPepper = change({
  brief: "Remove a staged pepper, an unbound import, or files that the catalog does not hold",
  input: { keyId, lost: toggle("Write off a retired pepper that has no good copy left") },
  run: (home: CollectorHome, { keyId, lost }, caller) => discardKey(home, caller, keyId, lost),
});

export const compactRollovers = change({
  brief: "Compact a page of finished rollovers into tombstones that still answer replays",
  input: { keep: period("acknowledgements", "since the rollover closed"), limit: pageLimit(1000) },
  run: ({ store }: CollectorHome, { keep, limit }, caller) =>
    compactAcknowledgements(store, caller, { retention: keep, limit }),
});

function retentionOf(input: Values<typeof destruction>): Retention {
  return {
    acknowledgements: input.keepAcknowledgements,
    audit: input.keepAudit,
    backup: input.keepBackup,
  };
}

function period(kind: keyof Retention, since: string): Parameter<number> {
  const least = `${LEAST_RETENTION[kind] / DAY}d`;
  const Period = readBy((text) => {
    const duration = parseDuration(text) ?? 0;
    return duration >= LEAST_RETENTION[kind] && duration <= MOST_RETENTION ? duration : undefined;
  }, `must be a duration from ${least} to 10y`);
  return withDefault(Period, "D", `The time that must have passed ${since}`, least);
}
