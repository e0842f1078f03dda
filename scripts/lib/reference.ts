/** The parts of the docs that are made from the source, between `generated` and `end` marks. @module */
import { type Contract, ROLES } from "../../src/cluster/postgres/roles.ts";
import { CODES } from "../../src/library/errors.ts";
import { CEREMONIES, needsOf } from "../../src/site/ceremonies.ts";
import { EXECUTABLES, type Needs } from "../../src/site/executables.ts";
import { capture } from "./task.ts";

/** These have the commands of an edge executable. */
const TWINS = /-(admin|cluster-.*)$/;

const PARTS: Record<string, (bin: string) => string | Promise<string>> = {
  errors: () =>
    table(
      ["Code", "Exit", "Meaning"],
      Object.entries(CODES).map(([code, [exit, meaning]]) => [`\`${code}\``, `${exit}`, meaning]),
    ),
  permissions: () =>
    table(
      ["Executable", "Job", "Reads", "Reads and writes", "Network", "PostgreSQL role"],
      Object.entries(EXECUTABLES).map(([name, all]) => [`\`${name}\``, all.job, ...cells(all)]),
    ),
  ceremonies: () =>
    table(
      ["Executable", "Ceremonies", "Reads", "Reads and writes", "Network", "PostgreSQL role"],
      Object.entries(CEREMONIES).flatMap(([name, ceremonies]) => {
        const cellsOf = (words: string) => cells(needsOf(name, words.split(" ")));
        const alike = Map.groupBy(Object.keys(ceremonies), (words) => cellsOf(words).join("|"));
        return Array.from(alike.values(), (all) => [
          `\`${name}\``,
          all.map((words) => `\`${words}\``).join(", "),
          ...cellsOf(all[0]),
        ]);
      }),
    ),
  roles: () =>
    table(
      ["Role", "Privileges"],
      Object.entries<Contract>(ROLES).map(([role, contract]) => {
        const byVerbs = Map.groupBy(Object.keys(contract).sort(), (name) => `${contract[name]}`);
        const lines = Array.from(
          byVerbs.values(),
          (names) => `**${contract[names[0]].join(", ").toLowerCase()}:** ${names.join(", ")}`,
        );
        return [`\`${role}\``, lines.sort().join("<br>")];
      }),
    ),
  async commands(bin) {
    const names = Object.keys(EXECUTABLES).filter((name) => !TWINS.test(name));
    return (await Promise.all(names.map((name) => reference(bin, [name])))).join("\n\n");
  },
};

/** The page with its generated parts up to date. `bin` holds the built executables. */
export async function regenerate(page: string, bin: string): Promise<string> {
  for (const [whole, name] of page.matchAll(/<!-- generated: (\w+) -->.*?<!-- end -->/gs)) {
    const [from, to] = ["<!-- deno-fmt-ignore-start -->", "<!-- deno-fmt-ignore-end -->"];
    const lines = [`<!-- generated: ${name} -->`, from, "", await PARTS[name](bin), "", to];
    page = page.replace(whole, () => `${lines.join("\n")}\n<!-- end -->`);
  }
  return page;
}

function cells({ reads, writes, net, role }: Needs): string[] {
  return [...[reads, writes, net].map((list) => list.join(", ")), role ?? ""];
}

function table(header: string[], rows: string[][]): string {
  return [header, header.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`).join(
    "\n",
  );
}

/** What the top of the page says once for all. */
const COMMON =
  /^(help|version|json|mutation|actor|authentication-id|request-id|after|all|completion)$/;

/** A command, or all those below it, as its own help describes it. */
async function reference(bin: string, words: string[]): Promise<string> {
  const help = await capture(`${bin}/${words[0]}`, [...words.slice(1), "--help"]);
  const [usage, ...paragraphs] = help.trim().split("\n\n");
  const section = (title: string) =>
    paragraphs.find((text) => text.startsWith(`${title}\n`))?.split("\n").slice(1) ?? [];
  const routes = section("COMMANDS").map((line) => line.trim().split(" ")[0]);
  const title = words.length === 1 ? [`## ${words[0]}`] : [];
  if (routes.length > 0) {
    const own = routes.filter((route) => !COMMON.test(route));
    return [...title, ...await Promise.all(own.map((route) => reference(bin, [...words, route])))]
      .join("\n\n");
  }
  const line = usage.split("\n")[1].trim();
  const options = section("FLAGS").flatMap((text) => {
    const [, name, meaning] = /--([\w-]+)\S* +(.*)/.exec(text)!;
    const form = new RegExp(`--${name}( [A-Z][^\\])\\s]*)?`).exec(line)?.[0];
    return COMMON.test(name)
      ? []
      : `- \`${form}\`: ${meaning.replace(/ +\[(default) = (.*)\]/, " ($1: $2)")}`;
  });
  const positionals = line.match(/ \[?<.*/)?.[0].replace(/[<>]/g, "") ?? "";
  return [
    title[0] ?? `### ${words.slice(1).join(" ")}${positionals}`,
    paragraphs.filter((text) => !/^[A-Z]+\n/.test(text)).join("\n"),
    options.join("\n"),
  ].filter(Boolean).join("\n\n");
}
