import { inPages } from "../../platform/page.ts";
import { streamHash } from "../../platform/stream_hash.ts";
import type { EdgeSite } from "../../site/site.ts";
import { FORMAT } from "../ledger/format.ts";
import { exportHeader, type ExportTrailer } from "../sql/export_format.ts";
import { LAST_USED, TRANSFERRED } from "../sql/transfer.ts";
import { WRITE_TIMEOUT } from "./connection.ts";
import { explainSqlite, openDatabase, prepareArrays } from "./open.ts";

type Used = { slot: number; createdAt: number };

export interface Exporter {
  lastUsed(credentials: Used[]): (number | null)[];
  write(text: string): void;
  /** Runs before the last line, which alone makes an export whole. `head` is its last audit event. */
  finish(head: number): Promise<Pick<ExportTrailer, "move" | "witness">>;
}

const PAGE = 100;

/** Writes one snapshot of the whole database, a page of lines at a time. */
export async function exportDatabase(site: EdgeSite, exporter: Exporter): Promise<void> {
  const hash = await streamHash();
  let [rows, head] = [0, 0];
  function write(lines: string[]): void {
    const text = lines.map((line) => `${line}\n`).join("");
    hash.update(text);
    exporter.write(text);
  }
  try {
    using db = openDatabase(site, { readOnly: false, timeout: WRITE_TIMEOUT });
    db.exec("BEGIN");
    head = db.prepare("SELECT coalesce(max(seq), 0) AS seq FROM audit").get()!.seq as number;
    write([exportHeader(FORMAT)]);
    for (const table of TRANSFERRED) {
      const columns = db.prepare(`SELECT * FROM ${table}`).columns().map(({ name }) => name);
      write([JSON.stringify({ table, columns })]);
      const select = prepareArrays(db, `SELECT json_array(${columns}) FROM ${table}`);
      for (const page of inPages(select.iterate(), PAGE)) {
        rows += page.length;
        write(page.map((row) => row[0] as string));
      }
    }
    write([JSON.stringify(LAST_USED)]);
    const slots = db.prepare("SELECT slot, created_at AS createdAt FROM credentials");
    for (const page of inPages(slots.iterate(), PAGE)) {
      const used = exporter.lastUsed(page as Used[])
        .flatMap((at, i) => at ? `[${page[i].slot},${at}]` : []);
      rows += used.length;
      write(used);
    }
  } catch (error) {
    throw explainSqlite(error);
  }
  const { move, witness } = await exporter.finish(head);
  hash.update(`${move} ${witness}`);
  const trailer: ExportTrailer = { rows, move, witness, sha256: hash.digest("hex") };
  exporter.write(`${JSON.stringify(trailer)}\n`);
}
