// Deno's write grant includes deletion, so what each program can import is its second limit.
import assert from "node:assert/strict";
import manifest from "../../deno.json" with { type: "json" };
import { EXECUTABLES } from "../../src/site/executables.ts";
import { ROOT, runDeno } from "../../scripts/lib/task.ts";

const short = (specifier) => specifier.replace(`file://${ROOT}/`, "");
const isOurs = (module) => !module.includes(":") && module.endsWith(".ts");

/** Each module that runs in an entry point, with those that it imports. Types do not count. */
function graphOf(entry) {
  const { modules } = infos.get(entry);
  const imports = new Map(modules.map(({ specifier, dependencies = [] }) => [
    short(specifier),
    dependencies.flatMap(({ code }) => code ? short(code.specifier) : []),
  ]));
  const graph = new Map([[entry, imports.get(entry)]]);
  for (const [, next] of graph) {
    for (const module of next) if (!graph.has(module)) graph.set(module, imports.get(module) ?? []);
  }
  return graph;
}

const entries = [
  ...Object.keys(EXECUTABLES).map((name) => `cli/${name}.ts`),
  ...Object.values(manifest.exports).map((path) => path.slice(2)),
];
const infos = new Map();
for (const entry of entries) {
  infos.set(entry, JSON.parse(await runDeno(["info", "--json", entry], { cwd: ROOT })));
}
const graphs = new Map(entries.map((entry) => [entry, graphOf(entry)]));

/** For each kind of code, the entry points that reach it: all of these, and no others. */
const REACHED_BY = {
  "src/core/files/shredder.ts": /(peppermill|cluster)-gc\.ts$/,
  "src/core/keys/destroy.ts": /(peppermill|cluster)-gc\.ts$/,
  "src/core/ledger/destruction.ts": /((peppermill|cluster)-gc|-retire)\.ts$/,
  "src/core/sql/gc.ts": /(peppermill|cluster)-gc\.ts$/,
  "src/core/credentials/issue.ts":
    /(peppermill|admin|deliver|worker-executor)\.ts$|library\/(credentials|rollover)/,
  "src/core/keys/rotate.ts": /(peppermill|admin)\.ts$|library\/keys/,
  "src/core/files/outbox.ts": /(peppermill|admin)\.ts$|library\/rollover/,
  "src/core/files/key_folder.ts":
    /(peppermill|admin|(peppermill|cluster)-gc)\.ts$|library\/(credentials|keys|rollover)/,
  "src/core/sqlite/store.ts": /peppermill(-gc)?\.ts$|library\/(credentials|keys|rollover)/,
  "src/cluster/postgres/database.ts":
    /-(setup|admin|kubernetes|deliver|cluster-.*|manager|executor|output-.*)\.ts$|library\/outputs/,
  "src/cluster/workers/destination.ts": /-(deliver|worker-executor)\.ts$/,
  "src/cluster/workers/execute.ts": /-worker-executor\.ts$/,
  "src/cluster/kubernetes/client.ts": /-(kubernetes|deliver|executor)\.ts$/,
  "src/cluster/workers/adapters/restricted_session.ts": /-worker-executor\.ts$/,
  "src/cluster/setup/adapters/schema.ts": /-setup\.ts$/,
  "src/cluster/approvals/projects.ts": /-setup\.ts$/,
  "src/core/gate/serve.ts": /-gate\.ts$/,
  "src/cluster/approvals/manage.ts": /-manager\.ts$/,
  "src/cluster/packages/adapters/registry_http.ts": /-package(-executor)?\.ts$/,
  "src/cluster/packages/converge.ts": /-package-executor\.ts$/,
  "src/cluster/packages/publish.ts": /-package\.ts$/,
  "src/cluster/outputs/adapters/kms/files.ts": /-retire\.ts$|library\/outputs/,
  "src/cluster/outputs/adapters/kms/files_custody.ts": /-retire\.ts$/,
  "src/cluster/outputs/adapters/kms/vault.ts": /library\/outputs/,
};

Deno.test("only a GC reaches destruction, and no verifier reaches issuing or writing", () => {
  for (const [module, allowed] of Object.entries(REACHED_BY)) {
    const reaching = entries.filter((entry) => graphs.get(entry).has(module));
    assert.deepEqual(reaching, entries.filter((entry) => allowed.test(entry)), module);
    assert.ok(reaching.length > 0);
  }
});

Deno.test("a manager reaches no pepper, delivery or Kubernetes code", () => {
  for (const entry of entries.filter((entry) => entry.endsWith("-manager.ts"))) {
    const near =
      /^src\/(core\/(keys|files|rollover)|cluster\/(workers|kubernetes|packages\/adapters))\//;
    const described = ["workers/target.ts", "workers/actions.ts", "packages/adapters/sql.ts"];
    const reached = [...graphs.get(entry).keys()].filter((module) => near.test(module));
    assert.deepEqual(
      reached.filter((module) => !described.includes(module.replace("src/cluster/", ""))),
      [],
      entry,
    );
  }
});

Deno.test("edge programs import only the listed packages, so none reaches PostgreSQL", () => {
  const outside = new Set(
    entries.filter((entry) => /peppermill(-gate|-gc)?\.ts$|library\/(?!outputs)/.test(entry))
      .flatMap((entry) => [...graphs.get(entry).keys()]).filter((module) => module.includes(":"))
      .map((module) => /^\w+:\/?(@?[^@]+)/.exec(module)[1]),
  );
  assert.deepEqual([...outside].sort(), [
    "@noble/hashes",
    "@stricli/core",
    "canonicalize",
    "crc-32",
    "crypto",
    "csv-parse",
    "fs",
    "fs/promises",
    "sqlite",
    "valibot",
  ]);
});

/** The tree of docs/architecture.md, from the bottom. Folders on one line may import each other. */
const LEVELS = [
  "src/platform/",
  "src/site/",
  "src/core/ledger/",
  "src/core/(keys|credentials|rollover|import)/",
  "src/core/(endings|status)/",
  "src/core/(sql|sqlite|files)/",
  "src/core/operations/",
  "src/core/(commands|gate)/",
  "src/cluster/(postgres|kubernetes)/",
  "src/cluster/approvals/",
  "src/cluster/(setup|workers|packages|outputs)/",
  "src/library/",
  "cli/",
].map((folders) => new RegExp(`^${folders}`));

const FEATURE = /^src\/cluster\/(approvals|setup|workers|packages|outputs)\//;

/** The core's rules, and the files at the top of each feature's folder. */
const RULES = new RegExp(
  `^src/core/(ledger|keys|credentials|rollover|import|endings|status)/|${FEATURE.source}[^/]+$`,
);

const levelOf = (module) => LEVELS.findIndex((pattern) => pattern.test(module));

/** Each of our modules, with those of ours that it imports. Types count here. */
const tree = new Map();
for (const { modules } of infos.values()) {
  for (const { specifier, dependencies = [] } of modules) {
    const imported = dependencies.map(({ code, type }) => short((code ?? type).specifier));
    if (isOurs(short(specifier))) tree.set(short(specifier), imported.filter(isOurs));
  }
}

/** The imports for which `isWrong` holds, as text. */
function importsWhere(isWrong) {
  return [...tree].flatMap(([from, all]) =>
    all.filter((to) => isWrong(from, to)).map((to) => `${from} imports ${to}`)
  );
}

Deno.test("every module has a place in the tree, and imports point down it", () => {
  assert.deepEqual([...tree.keys()].filter((module) => levelOf(module) < 0), []);
  assert.deepEqual(importsWhere((from, to) => levelOf(to) > levelOf(from)), []);
});

Deno.test("of the cluster's features, only approvals are imported by another", () => {
  const featureOf = (module) => FEATURE.exec(module)?.[1];
  assert.deepEqual(
    importsWhere((from, to) =>
      featureOf(from) && ![undefined, "approvals", featureOf(from)].includes(featureOf(to))
    ),
    [],
  );
});

Deno.test("rules import no adapter and no command", () => {
  const isPlumbing = (module) => /^src\/(platform|site)\//.test(module);
  assert.deepEqual(
    importsWhere((from, to) => RULES.test(from) && !RULES.test(to) && !isPlumbing(to)),
    [],
  );
});

Deno.test("imports form no cycle, not even of types", () => {
  const done = new Set();
  function visit(module, trail) {
    assert.ok(!trail.includes(module), [...trail, module].join(" → "));
    if (done.has(module)) return;
    for (const next of tree.get(module)) visit(next, [...trail, module]);
    done.add(module);
  }
  for (const entry of entries) visit(entry, []);
});
