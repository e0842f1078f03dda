/** A delivery to a file beside a plain issue, and a recovery page beside a long history. @module */
import type { Postgres } from "../scripts/lib/postgres.ts";
import { clusterHome, startCluster } from "./cluster.ts";
import { measure, median, report, ROUNDS, shell } from "./kit.ts";

/** The step that a Worker's session would append, so that no gate competes for the cores. */
const OBSERVE_ALL = `INSERT INTO peppermill.handover_steps
  SELECT handover_id, 'acknowledged', peppermill.now_ms() FROM peppermill.handovers WHERE state = 'published';
  INSERT INTO peppermill.handover_steps SELECT handover_id, 'completed', peppermill.now_ms()
  FROM peppermill.handovers WHERE state = 'acknowledged' AND predecessor_id IS NULL`;

/** Finished deliveries, for as many credentials, written straight into the tables. */
const HISTORY = `SET search_path = peppermill; SET session_replication_role = replica;
  INSERT INTO handovers (handover_id, state, courier, subject, credential_id, key_id, fingerprint, created_at, closed_at)
  SELECT credential_id, 'completed', (SELECT min(courier) FROM handovers), subject, credential_id, key_id, '', 1, 1
  FROM credentials WHERE subject LIKE 'agent:%';
  INSERT INTO deliveries SELECT handover_id, subject, subject, 1, '{}' FROM handovers WHERE subject LIKE 'agent:%';
  ANALYZE`;

const WORKERS = 16;

export async function delivery(): Promise<void> {
  await using postgres = await startCluster();
  const homes = [await withHistory(postgres, 100_000), await withHistory(postgres, 100)];
  const [rotations, issues, ...pages]: number[][] = [[], [], [], []];
  for (let round = 0; round < 2 * ROUNDS - 1; round++) {
    for (const [i, { home, name }] of homes.entries()) {
      const rotate = "peppermill-deliver rotate worker:$i --overlap 0s";
      rotations.push((await measure(rotate, home, WORKERS)).time);
      issues.push(
        (await measure("peppermill-admin credential issue --subject user:$i", home, 8)).time,
      );
      await postgres.sql(name, OBSERVE_ALL);
      pages[i].push((await measure("peppermill-deliver recover", home)).time);
    }
  }
  report(
    "A file's rotation, beside `peppermill-admin credential issue`",
    "ms",
    median(rotations),
    median(issues),
    { most: 2 },
  );
  const name = `A recovery page of ${WORKERS}: 100,000 finished deliveries, beside 100`;
  report(name, "ms", median(pages[0]), median(pages[1]), { most: 1.1 });
}

async function withHistory(
  postgres: Postgres,
  size: number,
): Promise<{ home: string; name: string }> {
  const name = `history${size}`;
  const home = await clusterHome(postgres, name);
  await shell(
    `mkdir workers; for i in $(seq ${WORKERS}); do peppermill-deliver issue worker:$i --file workers/$i; done
    seq ${size} | sed 's/.*/{"subject":"agent:&"}/' | peppermill-admin credential issue --batch >/dev/null`,
    home,
  );
  await postgres.sql(name, OBSERVE_ALL, HISTORY, "VACUUM", "CHECKPOINT");
  return { home, name };
}
