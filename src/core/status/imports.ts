import { formatInstant } from "../../platform/time.ts";
import type { Imports } from "../import/ports.ts";
import { type Finding, finding } from "./finding.ts";

/** The advice is harmless to an import that is still running. */
export async function checkImports(imports: Pick<Imports, "unfinished">): Promise<Finding[]> {
  return (await imports.unfinished()).map(({ at, state }) =>
    finding(
      "warning",
      "import_unfinished",
      `The import that began at ${formatInstant(at)} is still running, or was cut off. ` +
        (state === "committed"
          ? "Its tokens work, and some lack their audit event."
          : "None of its tokens work."),
      "peppermill import cleanup",
    )
  );
}
