import * as v from "valibot";
import { argument, command, misuse, mutation } from "../../../core/commands/command.ts";
import { ALL, printList } from "../../../core/commands/listing.ts";
import type { Tree } from "../../../core/commands/program.ts";
import { Expires, Subject } from "../../../core/credentials/fields.ts";
import { listing } from "../../../core/operations/listing.ts";
import { GRANT } from "../../../core/operations/new_credential.ts";
import {
  optional,
  pageLimit,
  repeated,
  required,
  withDefault,
} from "../../../core/operations/parameter.ts";
import { PeppermillError } from "../../../platform/errors.ts";
import { Duration, Id, matching, oneOf, parse, Path } from "../../../platform/fields.ts";
import { MINUTE } from "../../../platform/time.ts";
import { abortDelivery } from "../abort.ts";
import { cleanUp } from "../cleanup.ts";
import { type DeliveryHome, LARGEST_PAGE, USUAL_PAGE } from "../delivery.ts";
import { USUAL_OVERLAP } from "../plan.ts";
import { recover } from "../recover.ts";
import { drainWorkers, issueToWorker, rotateWorker } from "../start.ts";
import { FileTarget, Mode, Owner, type Target } from "../target.ts";
import { type DeliveryView, view } from "../view.ts";
import { printDelivered } from "./delivered.ts";
import { secretOptions, secretTargetOf } from "./secret.ts";

const Worker = v.pipe(Subject, v.startsWith("worker:", "must be a Worker, such as worker:crawler"));
const StageIds = v.pipe(
  v.array(matching(/^[A-Za-z\d]{16}$/, "must be a stage's ID")),
  v.maxLength(LARGEST_PAGE, `must be given ${LARGEST_PAGE} times at most`),
);
type Column = keyof DeliveryView;
const COLUMNS: Column[] = ["deliveryId", "state", "subject", "target", "waitsFor", "dueAt"];

const limit = pageLimit(USUAL_PAGE, LARGEST_PAGE);

const targetOptions = {
  file: optional(Path, "PATH", "Deliver to this file"),
  owner: optional(Owner, "UID[:GID]", "The file's owner (default: this user)"),
  mode: optional(Mode, "OCTAL", "The file's mode (default: 600)"),
  ...secretOptions,
};

/** `resolveFile` gives the canonical path of a file, so that two spellings are one target. */
const openDeliveries = listing({
  brief: "List the open deliveries",
  name: "deliveries",
  cursor: Id,
  filter: {},
  select: ({ store }: DeliveryHome) => ({
    fetch: async (after, limit) =>
      (await store.read((tx) => tx.deliveries.open({ after, limit }))).map(view),
    cursor: (row) => row.deliveryId,
  }),
});

export function deliverCommands(home: DeliveryHome, resolveFile: (path: string) => string): Tree {
  function targetOf(options: Partial<Record<keyof typeof targetOptions, string>>): Target {
    const { file, owner, mode, secret, secretKey: key, deployment } = options;
    if (file && !(secret ?? key ?? deployment)) {
      return parse(FileTarget, { file: resolveFile(file), owner, mode }, "--file");
    }
    if (secret && !(file ?? owner ?? mode)) return secretTargetOf(options);
    throw misuse(
      "Give either --file, with --owner and --mode; or --secret, with --secret-key and --deployment.",
    );
  }

  const routes = {
    issue: () =>
      mutation({
        brief: "Deliver a Worker's first credential to a file or a Secret",
        details: "The token is never printed. A Worker has one target, and a target one Worker.",
        examples: [
          "peppermill-deliver issue worker:crawler --scope read --file workers/crawler/token --owner 1001",
          "peppermill-deliver issue worker:billing --secret apps/billing-token --deployment billing",
        ],
        options: {
          subject: argument(required(Worker, "WORKER", "Such as worker:crawler")),
          ...GRANT,
          ...targetOptions,
        },
        async run(input, caller, out) {
          printDelivered(out, await issueToWorker(home, caller, input, targetOf(input)));
        },
      }),
    rotate: () =>
      mutation({
        brief: "Deliver a replacement for a Worker's credential",
        details:
          "The old one works until the Worker has opened a session with the new one, the overlap\n" +
          "has passed, and `recover` has run.",
        examples: [
          "peppermill-deliver rotate worker:crawler --expires 90d",
          "peppermill-deliver rotate --key KEY",
        ],
        options: {
          subject: argument(optional(Worker, "WORKER", "Such as worker:crawler")),
          key: optional(Id, "KEY", "Rotate a page of the Workers on this retired pepper"),
          limit,
          expires: optional(
            Expires,
            "WHEN",
            "A new expiry (default: the old lifetime afresh)",
          ),
          overlap: withDefault(
            Duration,
            "D",
            "How long the old one works on after that session",
            `${USUAL_OVERLAP / MINUTE}m`,
          ),
        },
        async run({ subject, key, limit, expires, overlap }, caller, out) {
          if (subject && !key) {
            const delivered = await rotateWorker(home, caller, { subject, expires, overlap });
            return printDelivered(out, delivered);
          }
          if (subject || !key) throw misuse("Give either a Worker, or --key.");
          const page = await drainWorkers(home, caller, { keyId: key, limit, expires, overlap });
          out.page("deliveries", page, COLUMNS);
        },
      }),
    recover: () =>
      mutation({
        brief: "Move a page of open deliveries on, and say what the others wait for",
        details: "It publishes what a crash left, revokes the old credentials that are due, and\n" +
          "aborts deliveries whose new credentials have ended. Run it every few minutes.",
        examples: ["peppermill-deliver recover"],
        options: { limit },
        async run({ limit }, caller, out) {
          const { waiting, ...page } = await recover(home, caller, limit);
          if (out.json) out.page("deliveries", page, COLUMNS, { waiting });
          else out.page("deliveries", { ...page, done: [...page.done, ...waiting] }, COLUMNS);
        },
      }),
    abort: () =>
      mutation({
        brief:
          "Give up a delivery that was not observed: put the old token back, and revoke the new",
        examples: ["peppermill-deliver abort ID"],
        options: { deliveryId: argument(required(Id, "ID", "The delivery")) },
        run: async ({ deliveryId }, caller, out) =>
          out.record(await abortDelivery(home, caller, deliveryId)),
      }),
    cleanup: () =>
      mutation({
        brief: "Delete a page of the stages that no delivery needs",
        details:
          "It first commits a tombstone for each of a page of orphans, then deletes a page of stages.",
        examples: [
          "peppermill-deliver cleanup",
          "peppermill-deliver cleanup --stage ID --stage ID",
        ],
        options: {
          olderThan: withDefault(
            Duration,
            "D",
            "Spare younger orphans, which may yet commit",
            "10m",
          ),
          only: optional(oneOf(["authorize", "finish"]), "PAGE", "Only `authorize`, or `finish`"),
          stage: repeated(StageIds, "ID", "Only this stage, whatever its age"),
          limit: pageLimit(LARGEST_PAGE, LARGEST_PAGE),
        },
        async run({ olderThan, only, stage: ids, limit }, caller, out) {
          const page = await cleanUp(home, caller, { ids, olderThan, only, limit });
          out.page("stages", page, ["stageId", "action"]);
        },
      }),
    status: () =>
      command({
        brief: "List the open deliveries and what each waits for, or show a Worker's latest",
        examples: ["peppermill-deliver status", "peppermill-deliver status worker:crawler"],
        options: {
          subject: argument(optional(Worker, "WORKER", "Such as worker:crawler")),
          ...openDeliveries.input,
          all: ALL,
        },
        async run({ subject, ...page }, out) {
          if (subject) {
            const latest = await home.store.read((tx) => tx.deliveries.latest({ subject }));
            if (latest) return out.record(view(latest));
            throw new PeppermillError("not_found", `Nothing was delivered to ${subject}.`);
          }
          await printList(openDeliveries, home, page, out, COLUMNS);
        },
      }),
  };
  return { brief: "Deliver Workers' credentials to files and Kubernetes Secrets", routes };
}
