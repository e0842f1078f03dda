/** `peppermill-request`: the commands that are the same for every manager. @module */
import { argument, type Command, command, misuse } from "../../../core/commands/command.ts";
import { type Output, printable, write } from "../../../core/commands/terminal.ts";
import { optional, required, toggle, withDefault } from "../../../core/operations/parameter.ts";
import { PeppermillError } from "../../../platform/errors.ts";
import { Digest, Duration, Id, Label, oneOf } from "../../../platform/fields.ts";
import { newId } from "../../../platform/ids.ts";
import { SECOND } from "../../../platform/time.ts";
import type { Site } from "../../../site/site.ts";
import { ManagerClient } from "../adapters/client.ts";
import { MANAGER_KINDS, type ManagerKind } from "../kinds.ts";
import type { CommandFile, Pending, Shown } from "../protocol.ts";
import { ProjectId } from "../roles.ts";

export const projectId = argument(required(ProjectId, "PROJECT", "The project"));
const planId = argument(required(Id, "PLAN", "The plan"));

/** The options of every command that makes a plan. */
export const planOptions = {
  plan: optional(Id, "ID", "Names the plan, so that it can be replayed exactly"),
  validFor: withDefault(Duration, "D", "The time for its approval and execution, up to 15m", "15m"),
  draft: toggle("Write the plan, and do not propose it yet"),
};

export function loginCommand(site: Site): Command {
  return command({
    brief: "Log in at a manager's OIDC provider, with a code for your browser",
    details: "The login is kept in config/request, and the manager accepts it for a few minutes.",
    examples: ["peppermill-request login", "peppermill-request login package"],
    options: {
      manager: argument(
        optional(oneOf(MANAGER_KINDS), "MANAGER", "worker (the default) or package"),
      ),
    },
    async run({ manager = "worker" as const }, out) {
      const client = new ManagerClient(site, manager);
      if (!client.settings.login) throw misuse(`The site has no \`managers.${manager}.login\`.`);
      const { logIn } = await import("../adapters/login.ts");
      const show = (url: string, code: string) =>
        write(Deno.stderr, printable(`Open ${url}\nand confirm the code ${code}.\n`));
      client.saveLogin(await logIn(client.settings.login, client.http, show));
      out.record({ status: "created", manager });
    },
  });
}

/** Writes a plan, and unless it is a draft proposes it. */
export async function request(
  client: ManagerClient,
  input: { projectId: string; plan?: string; validFor: number; draft: boolean },
  action: object,
  out: Output,
): Promise<void> {
  const { projectId, plan: planId = newId(), validFor, draft } = input;
  const plan = { projectId, planId, action, seconds: validFor / SECOND };
  const planned = await client.callForPlan({ operation: "plan", ...plan });
  if (draft) return print(out, planned);
  const { digest } = planned;
  print(out, await client.callForPlan({ operation: "propose", projectId, planId, digest }));
}

export function approvalCommands(site: Site, manager: ManagerKind): Record<string, Command> {
  const program = `peppermill-request ${manager}`;
  const client = () => new ManagerClient(site, manager);
  const inspect = (projectId: string, planId: string) =>
    client().callForPlan({ operation: "inspect", projectId, planId });

  const decision = (verb: string, verdict: "approved" | "rejected") =>
    command({
      brief: `Show somebody else's plan, and ${verb} exactly that`,
      details: "It asks on a terminal. Elsewhere, give the digest of the plan that you have read.",
      examples: [`${program} ${verb} billing PLAN`],
      options: {
        projectId,
        planId,
        digest: optional(Digest, "DIGEST", "The digest that `show` gave"),
        reason: optional(Label, "TEXT", "Why, for the record"),
      },
      async run({ projectId, planId, digest, reason }, out) {
        if (!digest && (out.json || !Deno.stdin.isTerminal())) {
          throw misuse(`Read the plan with \`${program} show\`, and give its --digest.`);
        }
        if (!digest) {
          const shown = await inspect(projectId, planId);
          out.record(flatten(shown));
          if (!confirm(`\nDo you ${verb} this plan?`)) {
            throw new PeppermillError("denied", "Nothing was decided.");
          }
          digest = shown.digest;
        }
        const decided = { projectId, planId, digest, verdict, reason };
        print(out, await client().callForPlan({ operation: "decide", ...decided }));
      },
    });

  return {
    propose: command({
      brief: "Propose a draft of your own",
      examples: [`${program} propose billing PLAN`],
      options: { projectId, planId },
      async run({ projectId, planId }, out) {
        const { digest } = await inspect(projectId, planId);
        print(out, await client().callForPlan({ operation: "propose", projectId, planId, digest }));
      },
    }),
    pending: command({
      brief: "List the plans that wait for a decision",
      examples: [`${program} pending billing`],
      options: { projectId, after: optional(Id, "CURSOR", "Go on after this one") },
      async run({ projectId, after }, out) {
        const page = await client().call<Pending>({ operation: "pending", projectId, after });
        const rows = page.plans.map(({ plan }) => ({
          ...plan,
          action: Object.values(plan.action!).slice(0, 2).join(" "),
        }));
        out.table(page, rows, ["planId", "requester", "action", "expiresAt"]);
        if (page.next) out.note(`\nFor more, add \`--after ${page.next}\`.`);
      },
    }),
    show: command({
      brief: "Show a plan: what will happen, to what, asked by whom",
      examples: [`${program} show billing PLAN`],
      options: { projectId, planId },
      run: async ({ projectId, planId }, out) => print(out, await inspect(projectId, planId)),
    }),
    approve: decision("approve", "approved"),
    reject: decision("reject", "rejected"),
    ...manager === "worker" && {
      command: command({
        brief: "Print the executor's command file for an approved plan",
        examples: [`${program} command billing PLAN > command.json`],
        options: { projectId, planId },
        async run({ projectId, planId }, out) {
          const { state, digest } = await inspect(projectId, planId);
          if (state !== "approved" && state !== "consumed") {
            throw new PeppermillError("wrong_state", `Plan ${planId} is ${state}, not approved.`);
          }
          out.lines([{ authority: manager, projectId, planId, digest } satisfies CommandFile]);
        },
      }),
    },
  };
}

function print(out: Output, shown: Shown): void {
  const { authority: manager, projectId, planId } = shown.plan;
  const run = (verb: string) => `\`peppermill-request ${manager} ${verb} ${projectId} ${planId}\``;
  const next: Partial<Record<Shown["state"], string>> = {
    planned: `To propose it, run ${run("propose")}.`,
    proposed: `Somebody else must now run ${run("approve")}.`,
    approved: manager === "worker"
      ? `Give the output of ${run("command")} to the executor.`
      : "The executor's next run installs it.",
  };
  out.record(out.json ? shown : flatten(shown), next[shown.state]);
}

/** Every field of the plan on a line of its own, so that none is approved unseen. */
function flatten({ state, digest, plan, decider, reason, outcome }: Shown): object {
  const lines = (value: object, prefix = ""): [string, unknown][] =>
    Object.entries(value).flatMap(([name, part]) =>
      part?.constructor === Object
        ? lines(part, /^(action|effect)$/.test(name) ? "" : `${prefix}${name} `)
        : [[prefix + name, part]]
    );
  return {
    ...Object.fromEntries(lines(plan)),
    digest,
    state,
    ...decider && { decider, reason },
    outcome,
  };
}
