import { PACKED_CREDENTIAL, PACKED_KEY } from "../../sql/packed.ts";
import { AS_OWNER, postgres } from "./dialect.ts";

const { table } = postgres;

export const GATES = [
  table("last_used", "slot INTEGER PRIMARY KEY, at INTEGER NOT NULL"),
  table(
    "gates",
    `gate_id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    key_ids TEXT NOT NULL,
    seen_at INTEGER NOT NULL`,
  ),

  // One group's snapshot. As a function it keeps its plan behind any pooler, and a gate can look
  // credentials up without the right to list them. An imported key's locator starts with #.
  `CREATE FUNCTION snapshot(locators text[], OUT standby boolean, OUT format bigint, OUT now bigint,
    OUT mark bigint, OUT live_keys text, OUT found_rows text)
  LANGUAGE plpgsql STABLE ${AS_OWNER}
  SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off
  SET lock_timeout = '2s'
  AS $$ BEGIN
    SELECT pg_is_in_recovery(), (SELECT max(version) FROM migrations), now_ms(),
      (SELECT clock.mark FROM clock),
      (SELECT string_agg(${PACKED_KEY}, '\t') FROM keys WHERE state <> 'destroyed'),
      (SELECT string_agg(concat_ws('\t', wanted.place - 1, ${PACKED_CREDENTIAL}), '\t')
        FROM unnest(locators) WITH ORDINALITY wanted(value, place)
        JOIN credentials c ON c.credential_id = CASE WHEN starts_with(wanted.value, '#')
          THEN (SELECT credential_id FROM locators l WHERE l.locator = wanted.value)
          ELSE wanted.value END)
    INTO standby, format, now, mark, live_keys, found_rows;
  END $$;`,
];
