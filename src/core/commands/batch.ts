/** `credential issue --batch`: whatever has arrived on stdin is committed together, then printed. @module */
import { explain, PeppermillError } from "../../platform/errors.ts";
import { parse } from "../../platform/fields.ts";
import { readPieces } from "../../platform/files.ts";
import { parseJsonLine, readLines } from "../../platform/lines.ts";
import type { CredentialHome } from "../credentials/credential.ts";
import type { GrantRequest } from "../credentials/fields.ts";
import { issueCredentials } from "../credentials/issue.ts";
import { type Caller, step } from "../ledger/mutation.ts";
import { issue } from "../operations/credentials.ts";
import { CALLER, schemaOf } from "../operations/operation.ts";
import { printTokens } from "./batch_output.ts";
import type { Output } from "./terminal.ts";

const Line = schemaOf({ ...issue.input, mutation: CALLER.mutation });

interface Order {
  line: number;
  caller: Caller;
  request: GrantRequest;
}

/** Stops at the first line that fails. Every line before it is issued and printed. */
export async function issueBatch(home: CredentialHome, caller: Caller, out: Output): Promise<void> {
  async function commit(orders: Order[]): Promise<void> {
    if (orders.length === 0) return;
    const issued = await issueCredentials(home, orders).catch(explain);
    if (!(issued instanceof PeppermillError)) {
      return await printTokens(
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
    await commit(orders.slice(0, orders.length / 2));
    await commit(orders.slice(orders.length / 2));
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
      await commit(orders);
    }
  }
}
