import type { Postgres } from "../../scripts/lib/postgres.ts";
import { requireTool } from "../../scripts/lib/tools.ts";
import { shell, WORK } from "../kit.ts";

/** The usual size, and ten times it. */
export const SIZES = [10_000, 100_000];

/** A fresh copy of the home of awkward.ts, which was made 40 days ago. */
export async function awkwardHome(size: number): Promise<string> {
  const make = `${requireTool("faketime")} -f -40d deno run -A '${import.meta.dirname}/awkward.ts'`;
  await shell(
    `if [ ! -f made${size}/deep ]; then rm -rf made${size}; mkdir made${size}; (cd made${size}; ${make} ${size}); fi
    rm -rf awkward${size}; cp -a made${size} awkward${size}; sync`,
    WORK,
  );
  return `${WORK}/awkward${size}`;
}

/** The same home, moved into a cluster. */
export async function movedHome(postgres: Postgres, edge: string, size: number): Promise<string> {
  const home = `${WORK}/cluster/moved${size}`;
  await postgres.furnish(home, `moved${size}`);
  await shell(
    `cp -a '${edge}'/{keyring,backup,tokens,deep} .; peppermill-setup init
    (cd '${edge}'; peppermill export) | peppermill-setup import`,
    home,
  );
  await postgres.sql(`moved${size}`, "VACUUM ANALYZE", "CHECKPOINT");
  return home;
}
