/** Open rollovers and deliveries, and the credentials that will soon need one. @module */
import { DAY, HOUR } from "../core/time.ts";
import { OPEN_STATES } from "../handover/handover.ts";
import { unsettled } from "../handover/settle.ts";
import { dueAt } from "../handover/view.ts";
import { type Finding, finding, many, MOST_COUNTED, type StatusHome } from "./finding.ts";

export async function* checkHandovers(home: StatusHome, now: number): AsyncGenerator<Finding> {
  const { ids, foreign } = await unsettled(home, MOST_COUNTED);
  if (ids.length + foreign.length > 0) {
    const message = `Handovers left half done: ${many(ids.length + foreign.length)}.`;
    yield finding("warning", "handover_interrupted", message, "peppermill rollover resume");
  }
  const all = await home.store.read((tx) =>
    tx.handovers.list({ states: OPEN_STATES, limit: MOST_COUNTED })
  );
  const open = all.filter(({ courier }) => courier === home.courier.name);
  const slow = all.filter((one) =>
    !open.includes(one) && now > (dueAt(one) ?? one.createdAt) + HOUR
  );
  if (slow.length > 0) {
    const message = `Workers' deliveries that have not moved for an hour: ${many(slow.length)}.`;
    yield finding("warning", "delivery_waiting", message, "peppermill-deliver recover");
  }
  const due = open.filter((one) => (dueAt(one) ?? Infinity) <= now);
  if (due.length > 0) {
    const message = `Rollovers past their overlap: ${many(due.length)}.`;
    yield finding("warning", "rollover_due", message, "peppermill rollover complete --due");
  }
  if (open.length > 0) {
    const stale = open.some(({ state, createdAt }) =>
      state !== "acknowledged" && now - createdAt > 7 * DAY
    );
    const message = `Open rollovers: ${many(open.length)}${
      stale ? ", some unacknowledged for a week" : ""
    }.`;
    yield finding(stale ? "warning" : "note", "rollover_open", message, "peppermill rollover list");
  }
  for (const { handoverId } of open.filter(({ state }) => state === "published")) {
    if (await home.courier.read(handoverId)) continue;
    yield {
      level: "note",
      code: "token_gone",
      message: `${home.courier.address(handoverId)} is gone, and was not acknowledged.`,
      fix: `If its holder does not have it, run \`peppermill rollover abort ${handoverId}\`.`,
    };
  }
}

export async function* checkExpiry(
  home: StatusHome,
  now: number,
  within: number,
): AsyncGenerator<Finding> {
  const count = await home.store.read((tx) => tx.countExpiring(now, now + within, MOST_COUNTED));
  if (count === 0) return;
  const days = `${Math.ceil(within / DAY)}d`;
  yield {
    level: "warning",
    code: "credentials_expiring",
    message: `Credentials that expire within ${days}: ${many(count)}.`,
    fix: `Find them with \`peppermill credential list --expiring ${days}\`, and renew each with ` +
      "`peppermill rollover start ID --expires 365d`.",
  };
}
