/** `credential issue --batch`: whatever has arrived on stdin is committed together, then printed. @module */
import * as v from "valibot";
import { explain, PeppermillError } from "../../platform/errors.ts";
import { MutationId, parse, record } from "../../platform/fields.ts";
import { readPieces } from "../../platform/files.ts";
import { parseJsonLine, readLines } from "../../platform/lines.ts";
import type { CredentialHome } from "../credentials/credential.ts";
import { grantEntries, type GrantRequest } from "../credentials/fields.ts";
import { issueCredentials } from "../credentials/issue.ts";
import { type Caller, step } from "../ledger/mutation.ts";
import { handOver } from "./batch_output.ts";
import type { Output } from "./terminal.ts";

const Line = record({ ...grantEntries, mutation: v.nullish(MutationId) });

interface Order {
  line: number;
  caller: Caller;
  request: GrantRequest;
}

/** Stops at the first line that fails. Every line before it is issued and printed. */
export async function issueBatch(home: CredentialHome, caller: Caller, out: Output): Promise<void> {
  async function issue(orders: Order[]): Promise<void> {
    if (orders.length === 0) return;
    const issued = await issueCredentials(home, orders).catch(explain);
    if (!(issued instanceof PeppermillError)) {
      return await handOver(
        home,
        caller,
        out,
        orders.map(({ line }, i) => ({ line, shown: issued[i] })),
      );
    }
    if (orders.length === 1 || issued.exitStatus === 4) {
      throw new PeppermillError(
        issued.code,
        `Line ${orders[0].line}: ${issued.message}`,
        issued.hint,
      );
    }
    // One of them was refused, which undid them all. Halving finds it.
    await issue(orders.slice(0, orders.length / 2));
    await issue(orders.slice(orders.length / 2));
  }

  for (const { first, lines } of readLines(readPieces(Deno.stdin))) {
    const orders: Order[] = [];
    try {
      for (const [i, text] of lines.entries()) {
        if (!text.trim()) continue;
        const line = first + i;
        const request = parse(Line, parseJsonLine(text, line), `Line ${line}`);
        const { mutation } = request;
        orders.push({
          line,
          request,
          caller: mutation ? { ...caller, mutation } : step(caller, line),
        });
      }
    } finally {
      await issue(orders);
    }
  }
}
