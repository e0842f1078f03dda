/** Open rollovers and deliveries. @module */
import { quote } from "../../platform/shell.ts";
import { DAY, HOUR } from "../../platform/time.ts";
import { hasPassed } from "../ledger/clock.ts";
import { hasEnded, type Pair, pairsOf, works } from "../rollover/pair.ts";
import { surveyOutbox } from "../rollover/resume.ts";
import { carries, isDelivery, isDue, OPEN_STATES, overlapStart } from "../rollover/rollover.ts";
import {
  type Finding,
  finding,
  firstOfEach,
  many,
  MOST_COUNTED,
  run,
  type StatusHome,
} from "./finding.ts";

const WEEK = 7 * DAY;

export async function* checkRollovers(home: StatusHome): AsyncGenerator<Finding> {
  yield* await checkOutbox(home);
  const open = await home.store.read(async (tx) =>
    pairsOf(tx, home.keyring, await tx.rollovers.list({ states: OPEN_STATES, limit: MOST_COUNTED }))
  );
  const rollovers = open.filter(({ rollover }) => !isDelivery(rollover));
  const deliveries = open.filter(({ rollover }) => isDelivery(rollover));
  yield* firstOfEach([...deliveries.flatMap(checkDelivery), ...rollovers.flatMap(checkRollover)]);
  yield* checkDue(rollovers);
  if (rollovers.length === 0) return;
  const message = `Open rollovers: ${many(rollovers.length)}.`;
  yield { level: "note", code: "rollover_open", message, fix: null };
  yield* firstOfEach((await Array.fromAsync(rollovers, (pair) => checkFile(home, pair))).flat());
}

/** The unknown files come first, because `resume` fails while there are any. */
async function checkOutbox(home: StatusHome): Promise<Finding[]> {
  const { interrupted, unknown } = await surveyOutbox(home, MOST_COUNTED);
  const findings = unknown.map((id) => {
    const path = home.destination.address(id);
    const message = `${path} belongs to no rollover of this database, so its token is not valid.`;
    return finding("warning", "token_unknown", message, `rm ${quote(path)}`);
  });
  if (interrupted.length > 0) {
    const message = `Rollovers left half done: ${many(interrupted.length)}.`;
    findings.push(
      finding("warning", "handover_interrupted", message, "peppermill rollover resume"),
    );
  }
  return firstOfEach(findings);
}

function checkDelivery({ rollover, successor, evidence: { clock } }: Pair): Finding[] {
  const { rolloverId, subject, state, createdAt, overlap } = rollover;
  const [code, delivery] = ["delivery_waiting", `Delivery ${rolloverId} to ${subject}`];
  if (successor.health.state === "ended") {
    const message = `${delivery} is open, and its new credential ${successor.health.reason}.`;
    return [finding("warning", code, message, "peppermill-deliver recover")];
  }
  const start = overlapStart(rollover);
  const expectedWait = start === null ? 0 : overlap ?? 0;
  if (!hasPassed(clock, start ?? createdAt, expectedWait + HOUR)) return [];
  const fix = state === "published"
    ? "Restart or mend the Worker, so that it opens a session with its new token."
    : run("peppermill-deliver recover");
  return [{ level: "warning", code, message: `${delivery} has not moved for an hour.`, fix }];
}

function checkRollover(pair: Pair): Finding[] {
  const { rollover, successor, evidence: { clock } } = pair;
  const { rolloverId, subject, state, createdAt, acknowledgedAt, overlap } = rollover;
  const title = `Rollover ${rolloverId} of ${subject}`;
  if (successor.health.state === "ended") {
    const message = `${title} is open, and its new credential ${successor.health.reason}.`;
    return [
      finding("warning", "rollover_dead", message, `peppermill rollover abort ${rolloverId}`),
    ];
  }
  // If its pepper or the clock is in doubt, another finding already says what to do.
  if (!works(successor)) return [];

  if (state === "acknowledged" && overlap === null && hasPassed(clock, acknowledgedAt!, WEEK)) {
    const message = `${title} was acknowledged over a week ago, and has not been completed.`;
    return [finding("warning", "rollover_unfinished", message, completeLine(pair))];
  }
  if (state !== "published" || !hasPassed(clock, createdAt, WEEK)) return [];
  const message = `${title} has not been acknowledged for a week.`;
  return [{ level: "warning", code: "rollover_unacknowledged", message, fix: ackOrAbort(pair) }];
}

/** `complete --due` is advised only if every new credential works, because it fails otherwise. */
function checkDue(rollovers: Pair[]): Finding[] {
  const due = rollovers.filter(({ rollover, evidence }) => isDue(rollover, evidence.clock));
  const ready = due.filter(({ successor }) => works(successor));
  if (due.length > 1 && ready.length === due.length) {
    const message = `Rollovers past their overlap: ${many(due.length)}.`;
    return [finding("warning", "rollover_due", message, "peppermill rollover complete --due")];
  }
  return firstOfEach(ready.map((pair) => {
    const message = `Rollover ${pair.rollover.rolloverId} is past its overlap.`;
    return finding("warning", "rollover_due", message, completeLine(pair));
  }));
}

function completeLine({ rollover }: Pair): string {
  return `peppermill rollover complete ${rollover.rolloverId}`;
}

async function checkFile({ destination }: StatusHome, pair: Pair): Promise<Finding[]> {
  const { rollover, successor } = pair;
  if (rollover.state !== "published" || hasEnded(successor)) return [];
  if (carries(rollover, await destination.read(rollover.rolloverId))) return [];
  const message = `${destination.address(rollover.rolloverId)} is gone, and was not acknowledged.`;
  return [{ level: "note", code: "token_gone", message, fix: ackOrAbort(pair) }];
}

/** Only the holder can say that the token arrived, so no command is offered that revokes their last. */
function ackOrAbort({ rollover, predecessor }: Pair): string {
  const ack = "Acknowledge it with its holder's copy of the token.";
  return works(predecessor)
    ? `${ack} If they have none, run \`peppermill rollover abort ${rollover.rolloverId}\`.`
    : `${ack} They may have no other that works. Only if it can never reach them, revoke ` +
      `credential ${rollover.credentialId} and give it up with rollover abort.`;
}
