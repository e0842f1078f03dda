// Deno's write grant includes deletion, so what each program can import is the second fence.
import assert from "node:assert/strict";
import manifest from "../../deno.json" with { type: "json" };
import { EXECUTABLES } from "../../src/site/executables.ts";
import { ROOT, runDeno } from "../../scripts/lib/task.ts";

const short = (specifier) => specifier.replace(`file://${ROOT}/`, "");

/** Each module that runs in an entry point, with those that it imports. Types do not count. */
async function graphOf(entry) {
  const { modules } = JSON.parse(await runDeno(["info", "--json", entry], { cwd: ROOT }));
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
const graphs = new Map();
for (const entry of entries) graphs.set(entry, await graphOf(entry));

/** For each kind of code, the entry points that reach it: all of these, and no others. */
const FENCES = {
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
    /-(setup|admin|deliver|cluster-.*|manager|executor|output-.*)\.ts$|library\/outputs/,
  "src/cluster/workers/courier.ts": /-(deliver|worker-executor)\.ts$/,
  "src/cluster/workers/execute.ts": /-worker-executor\.ts$/,
  "src/cluster/kubernetes/client.ts": /-(deliver|executor)\.ts$/,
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
  for (const [module, allowed] of Object.entries(FENCES)) {
    const reaching = entries.filter((entry) => graphs.get(entry).has(module));
    assert.deepEqual(reaching, entries.filter((entry) => allowed.test(entry)), module);
    assert.ok(reaching.length > 0);
  }
});

Deno.test("a manager reaches no pepper, delivery or Kubernetes code", () => {
  for (const entry of entries.filter((entry) => entry.endsWith("-manager.ts"))) {
    const near = /^src\/(keys|keyring|handover|delivery|kubernetes|oci)\//;
    const reached = [...graphs.get(entry).keys()].filter((module) => near.test(module));
    assert.deepEqual(
      reached.filter((module) => module !== "src/cluster/workers/target.ts"),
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
    "crc-32",
    "crypto",
    "csv-parse",
    "fs",
    "fs/promises",
    "sqlite",
    "valibot",
  ]);
});

const LAYERS = [
  /^src\/core\//,
  /^src\/(keys|credentials|handover|endings|imports|status|projects|delivery|identity|approvals|packages|outputs)\//,
  /^src\/(sql|sqlite|postgres|kubernetes|workerfiles|keyring|outbox|usage|gate|manager|request|oci|workfolder|kms)\//,
  /^src\/(commands|library)\//,
  /^cli\//,
];

Deno.test("imports point down the layers, and form no cycle", () => {
  const all = new Map([...graphs.values()].flatMap((graph) => [...graph]));
  const layer = (module) => LAYERS.findIndex((pattern) => pattern.test(module));
  const done = new Set();
  function visit(module, trail) {
    assert.ok(!trail.includes(module), [...trail, module].join(" → "));
    if (done.has(module)) return;
    assert.equal(layer(module) >= 0, /^(src|cli)\//.test(module), `${module} is in no layer`);
    for (const next of all.get(module)) {
      assert.ok(layer(next) <= layer(module), `${module} imports ${next}`);
      visit(next, [...trail, module]);
    }
    done.add(module);
  }
  for (const entry of entries) visit(entry, []);
});
