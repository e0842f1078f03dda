/**
 * Runs first in a program that the bootstrap starts in a Worker. It waits until the bootstrap has
 * given up its grants, validates the site, and makes the Worker look like a process of its own.
 * @module
 */
import { explain, PeppermillError } from "../../platform/errors.ts";
import type { FoundSite, Start } from "../../site/find.ts";
import { parseSiteFile } from "../../site/schema.ts";
import type { Site } from "../../site/site.ts";
import { printError } from "./terminal.ts";

declare const self: Worker;

const { args, site } = await new Promise<Start>((begin) => {
  self.onmessage = ({ data }) => begin(data);
  self.postMessage("loaded");
});

Object.defineProperty(Deno, "args", { value: args });
Deno.exit = (status = Deno.exitCode): never => {
  self.postMessage(status);
  // Nothing more may run while the bootstrap ends the process.
  while (true) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
};

try {
  Object.assign(globalThis, { PEPPERMILL_SITE: validate(site) });
} catch (thrown) {
  const error = explain(thrown);
  printError(error, args.includes("--json"));
  Deno.exit(error.exitStatus);
}

function validate(found: FoundSite): Site {
  if ("fault" in found) {
    throw new PeppermillError("site_refused", `The site ${found.path} is refused: ${found.fault}.`);
  }
  const site = parseSiteFile(new TextEncoder().encode(found.text), found.path ?? "The site");
  if (!site.outputs.adapter.endsWith(".ts")) return { ...site, path: found.path };
  throw new PeppermillError(
    "site_refused",
    `The site ${found.path} names an adapter of your own, which is code.`,
    "Only a build can bind it. Run `deno task install --site FILE` in a checkout.",
  );
}
