/** What a stock build pays for taking its site at start, beside a pinned one and an empty script. @module */
import { buildScripts } from "../scripts/lib/scripts.ts";
import { readSite } from "../scripts/lib/site.ts";
import { EDGE } from "../src/site/executables.ts";
import { BIN, compare, homeWith, inTurns, measure, report, serve, shell, WORK } from "./kit.ts";

export async function sites(): Promise<void> {
  const stock = `${WORK}/stock`;
  buildScripts(stock, readSite(undefined), undefined, EDGE);
  const cwd = await homeWith(10_000, { rate: true });
  await shell(
    `umask 022; echo > empty.js; echo '{"gate": {"listen": "127.0.0.1:0"}}' > site.json`,
    cwd,
  );

  const time = (line: string) => async () => (await measure(line, cwd, 3)).time;
  for (const command of ["key list", "credential issue --subject user:bench"]) {
    const [empty, pinned, bare, sited] = await inTurns(
      time("deno run --no-config empty.js"),
      time(`${BIN}/peppermill ${command}`),
      time(`${stock}/peppermill ${command}`),
      time(`${stock}/peppermill ${command} --site site.json`),
    );
    report(`\`${command}\`, stock with no site, beside pinned`, "ms", bare, pinned, { most: 1.05 });
    report("… with a site, beside an empty script", "ms", sited, empty, { most: 3 });
  }

  await using pinned = await serve([`${BIN}/peppermill-gate`], { cwd });
  await using sited = await serve([`${stock}/peppermill-gate`, "--site", "site.json"], { cwd });
  const [ours, reference] = await compare(
    ...[sited, pinned].map(({ url }) => ({ url: `${url}/auth`, tokens: `${cwd}/tokens` })),
  );
  report("A stock gate with a site, beside a pinned one", "/s", ours.rate, reference.rate, {
    least: 0.95,
  });
  report("… its anonymous RSS", "MiB", sited.memory(), pinned.memory());
}
