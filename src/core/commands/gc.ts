import { withAdvice } from "../../platform/advice.ts";
import { type Field, Id, readBy } from "../../platform/fields.ts";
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
import {
  argument,
  limitOption,
  mutation,
  type Option,
  required,
  toggle,
  withDefault,
} from "./command.ts";
import type { Tree } from "./program.ts";

export function gcCommands(program: string, home: GcHome<GcTx & CompactionTx>): Tree {
  const keyId = argument(required(Id, "KEY", "The key"));
  const routes = {
    key: () =>
      mutation({
        brief: "Destroy a retired key, in the keyring and in its backup",
        details: "This cannot be undone. If it is interrupted, run it again.",
        examples: [`${program} key KEY --dry-run`, `${program} key KEY --keep-backup 90d`],
        options: {
          keyId,
          dryRun: toggle("Say what blocks it and until when, and change nothing"),
          keepAcknowledgements: period("acknowledgements", "since its last acknowledgement"),
          keepAudit: period("audit", "since it retired or one of its credentials changed"),
          keepBackup: period("backup", "since it retired: how long you keep database backups"),
        },
        async run({ keyId, dryRun, keepAcknowledgements, keepAudit, keepBackup }, caller, out) {
          const retention = {
            acknowledgements: keepAcknowledgements,
            audit: keepAudit,
            backup: keepBackup,
          };
          if (!dryRun) return out.record(await destroyKey(home, caller, keyId, retention));
          const blockers = (await previewDestruction(home, keyId, retention)).map(withAdvice);
          const ready = blockers.length === 0;
          Deno.exitCode = ready ? 0 : 1;
          if (ready && !out.json) {
            return out.text(`Nothing blocks the destruction of key ${keyId}.`);
          }
          out.table({ status: "dry_run", keyId, ready, blockers }, blockers, [
            "reason",
            "until",
            "fix",
          ]);
        },
      }),
    discard: () =>
      mutation({
        brief: "Remove a staged key, an unbound import, or files that the catalog does not hold",
        details: "It also finishes a destruction that was interrupted, whichever command began it.",
        examples: [`${program} discard KEY`, `${program} discard KEY --lost`],
        options: { keyId, lost: toggle("Write off a retired key that has no good copy left") },
        run: async ({ keyId, lost }, caller, out) =>
          out.record(await discardKey(home, caller, keyId, lost)),
      }),
    acknowledgements: () =>
      mutation({
        brief: "Compact a page of finished rollovers into tombstones that still answer replays",
        examples: [`${program} acknowledgements --keep 30d`],
        options: {
          keep: period("acknowledgements", "since the rollover closed"),
          limit: limitOption(1000),
        },
        async run({ keep, limit }, caller, out) {
          const done = await compactAcknowledgements(home.store, caller, {
            retention: keep,
            limit,
          });
          out.record(done, done.more && "More remain. Run it again for the next page.");
        },
      }),
  };
  return { brief: "Destroy peppers that nothing needs, and compact old acknowledgements", routes };
}

function period(kind: keyof Retention, since: string): Option<number> {
  const least = `${LEAST_RETENTION[kind] / DAY}d`;
  const Period: Field<number> = readBy((text) => {
    const duration = parseDuration(text) ?? 0;
    return duration >= LEAST_RETENTION[kind] && duration <= MOST_RETENTION ? duration : undefined;
  }, `must be a duration from ${least} to 10y`);
  return withDefault(Period, "D", `The time that must have passed ${since}`, least);
}
