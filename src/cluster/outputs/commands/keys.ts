import { argument, mutation } from "../../../core/commands/command.ts";
import { listCommand } from "../../../core/commands/listing.ts";
import type { Tree } from "../../../core/commands/program.ts";
import { listing } from "../../../core/operations/listing.ts";
import { required, toggle } from "../../../core/operations/parameter.ts";
import { Id } from "../../../platform/fields.ts";
import { formatInstant } from "../../../platform/time.ts";
import { destroyOutputKey, type OutputKeyHome, rotateOutputKey } from "../keys.ts";

const listOutputKeys = listing({
  brief: "List the output keys, whether outputs use them, and what the KMS says of each",
  name: "keys",
  cursor: Id,
  filter: {},
  select: (home: OutputKeyHome) => ({
    async fetch(after, limit) {
      const keys = await home.store.read(async (tx) =>
        Array.fromAsync(
          await tx.outputKeys.list({ after, limit }),
          async (key) => ({ ...key, used: await tx.outputKeys.isUsed(key.keyId) }),
        )
      );
      return Array.fromAsync(keys, async (key) => ({
        ...key,
        material: key.authority === home.custody.name
          ? await home.custody.inspect(key.keyId)
          : null,
        createdAt: formatInstant(key.createdAt),
      }));
    },
    cursor: (row) => row.keyId,
  }),
});

export function outputKeyCommands(home: OutputKeyHome): Tree {
  const routes = {
    rotate: () =>
      mutation({
        brief: "Make a new output key the active one, or the first",
        details: "Outputs stay under the key that sealed them. If it is interrupted, run it again.",
        examples: ["peppermill-output-retire rotate"],
        options: { activeLost: toggle("Go on although the active key is lost for good") },
        run: async (options, caller, out) =>
          out.record(await rotateOutputKey(home, caller, options)),
      }),
    list: () =>
      listCommand(listOutputKeys, home, {
        examples: ["peppermill-output-retire list"],
        columns: ["keyId", "state", "used", "material", "createdAt"],
      }),
    key: () =>
      mutation({
        brief: "Destroy an inactive output key that no output uses",
        details:
          "This cannot be undone. If it is interrupted, or the deletion is only scheduled, run it again.",
        examples: ["peppermill-output-retire key KEY"],
        options: { keyId: argument(required(Id, "KEY", "The output key")) },
        run: async ({ keyId }, caller, out) =>
          out.record(await destroyOutputKey(home, caller, keyId)),
      }),
  };
  return { brief: "Make, list and destroy the keys of encrypted outputs", routes };
}
