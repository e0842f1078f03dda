import * as v from "valibot";
import { argument, type Command, command, misuse } from "../../../core/commands/command.ts";
import { readInput } from "../../../core/commands/terminal.ts";
import { optional, repeated, required, toggle } from "../../../core/operations/parameter.ts";
import { Issuer, Label, oneOf } from "../../../platform/fields.ts";
import { readPublic } from "../../../platform/input.ts";
import { parseJson } from "../../../platform/json.ts";
import { managerFiles } from "../../../site/site.ts";
import { Jwks, nextKeyset, withoutUndefined } from "../../approvals/jwks.ts";
import { Keyset, LARGEST_KEYSET } from "../../approvals/keyset.ts";
import { MANAGER_KINDS } from "../../approvals/kinds.ts";

export function keysetCommand(config: string): Command {
  return command({
    brief: "Print a manager's next keyset, from its OIDC provider's JWKS on stdin",
    details:
      "It starts from the keyset in the config folder, and changes nothing: review the result,\n" +
      "and put it in that file's place. The first one needs --issuer, --audience, and --acr or --amr.",
    examples: [
      "peppermill-setup keyset worker --issuer https://id.example.com --audience workers --amr mfa < jwks.json",
      "peppermill-setup keyset worker < jwks.json > next.json",
    ],
    options: {
      manager: argument(required(oneOf(MANAGER_KINDS), "MANAGER", MANAGER_KINDS.join(" or "))),
      issuer: optional(Issuer, "URL", "The provider's issuer"),
      audience: optional(Label, "AUDIENCE", "The client that is used for this manager alone"),
      acr: optional(Label, "VALUE", "The acr that means multi-factor"),
      amr: repeated(v.array(Label), "VALUE", "An amr that a multi-factor login must have"),
      allowMissingTyp: toggle("Accept assertions whose header has no typ"),
    },
    async run({ manager, issuer, audience, acr, amr, allowMissingTyp }, out) {
      const path = `${config}/${managerFiles(manager).keyset}`;
      const file = readPublic(path, LARGEST_KEYSET);
      const previous = file && parseJson(Keyset, file, path);
      const assurance = acr || amr.length > 0 ? [{ level: "multi_factor", acr, amr }] : undefined;
      if (!previous && !(issuer && audience && assurance)) {
        throw misuse(`There is no ${path} yet, so give --issuer, --audience, and --acr or --amr.`);
      }
      const given = {
        authority: manager,
        issuer,
        audience,
        assurance,
        allowMissingTyp: allowMissingTyp || undefined,
      };
      // A provider's assertions often last for hours. The age of the login is what bounds their use.
      const settings = {
        ...!previous && { purpose: "audience", lifetime: "24h" },
        ...withoutUndefined(given),
      };
      const jwks = parseJson(Jwks, await readInput(1 << 20, "The JWKS"), "The JWKS");
      const { keyset, notes } = nextKeyset(jwks, previous, settings);
      out.text(JSON.stringify(keyset, null, out.json ? 0 : 2));
      if (previous && assurance) notes.push("--acr and --amr replace every rule of `assurance`.");
      out.note(notes.join("\n"));
    },
  });
}
