// Running programs, and declaring what a test needs.
import { keepOutput } from "../../scripts/lib/process.ts";
import { digest } from "../../src/platform/digest.ts";
import { findTool, installLine } from "../../scripts/lib/tools.ts";

export { freePort, spawn, until } from "../../scripts/lib/process.ts";

export const SCRATCH = Deno.env.get("PEPPERMILL_TEST_SCRATCH");
if (!SCRATCH) throw new Error("Run the tests with `deno task test`.");

export const scratch = () => Deno.makeTempDirSync({ dir: SCRATCH });
export const sleep = (ms) => new Promise((done) => setTimeout(done, ms));
export const range = (length) => Array.from({ length }, (_, i) => i);
export const jsonLines = (text) => text.split("\n").filter(Boolean).map((line) => JSON.parse(line));

/** The Deno for `deno compile`, which must match its base runtime. */
export const COMPILER = Deno.env.get("COMPILE_TEST_DENO") ?? Deno.execPath();

const REQUIREMENTS = {
  mounts: [Deno.env.get("PEPPERMILL_TEST_MOUNTS"), "run as root, with leave to mount"],
  root: [Deno.uid() === 0, "run as root"],
  get compile() {
    const cwd = scratch();
    Deno.writeTextFileSync(`${cwd}/probe.js`, "");
    const { success } = new Deno.Command(COMPILER, { args: ["compile", "probe.js"], cwd })
      .outputSync();
    Deno.removeSync(cwd, { recursive: true });
    return [success, "go online for Deno's base runtime, or set DENORT_BIN"];
  },
};

/** A test that needs outside programs. Without them it is skipped, visibly; in CI it fails. */
export function testWith(needs, name, fn) {
  const lacking = needs.flatMap((need) => {
    const [met, remedy] = REQUIREMENTS[need] ?? [findTool(need), installLine(need)];
    return met ? [] : remedy;
  });
  if (lacking.length === 0) return Deno.test(name, fn);
  Deno.test({
    name: `${name} [needs: ${lacking.join("; ")}]`,
    ignore: Deno.env.get("CI") !== "true",
  }, () => {
    throw new Error("In CI, nothing may be skipped.");
  });
}

/** Runs a program to its end. `stdin` is text or bytes. */
export async function exec([program, ...args], { stdin, ...options } = {}) {
  const child = new Deno.Command(program, {
    args,
    stdin: stdin === undefined ? "null" : "piped",
    stdout: "piped",
    stderr: "piped",
    ...options,
  }).spawn();
  // A program may rightly stop reading early.
  const fed = stdin !== undefined && new Blob([stdin]).stream().pipeTo(child.stdin).catch(() => {});
  const [{ code, signal, stdout, stderr }] = await Promise.all([child.output(), fed]);
  const decoder = new TextDecoder();
  // A shell's output is the test's own doing.
  if (program !== "bash") {
    const kept = mayPrintToken([program, ...args]) ? "with_tokens.stdout" : "all.stdout";
    Deno.writeFileSync(`${SCRATCH}/${kept}`, stdout, { append: true });
    keepOutput("stderr", decoder.decode(stderr));
  }
  if (options.cwd?.startsWith(`${SCRATCH}/`)) copySecrets(options.cwd);
  return {
    code,
    signal,
    bytes: stdout,
    stdout: decoder.decode(stdout),
    stderr: decoder.decode(stderr),
  };
}

/** Of Peppermill's commands only two may. What another program prints is the test's own doing. */
function mayPrintToken(argv) {
  const isOurs = argv.some((word) => /\/peppermill[\w-]*$/.test(word));
  return !isOurs || / credential (issue|rotate)\b/.test(argv.join(" "));
}

const copied = new Set();

/** Copies a home's secret files for tests/leaks.ts, because a later command may delete or replace them. */
function copySecrets(folder, depth = 1) {
  try {
    for (const { name, isFile, isDirectory } of Deno.readDirSync(folder)) {
      const path = `${folder}/${name}`;
      if (isDirectory && depth > 0 && name !== "outbox") copySecrets(path, depth - 1);
      if (!isFile || !/^o.*\.key$|\.(pepper|url|assertion)$/.test(name)) continue;
      if (Deno.statSync(path).size > 16_384) continue;
      const content = Deno.readFileSync(path);
      const copy = `${digest("copy", content.toHex())}${name.slice(name.lastIndexOf("."))}`;
      if (!copied.has(copy)) Deno.writeFileSync(`${SCRATCH}/old-${copy}`, content);
      copied.add(copy);
    }
  } catch {
    // Tests delete and break folders while commands run.
  }
}

/** Runs a shell script that must succeed, and returns its stdout. */
export async function sh(script, options) {
  const { code, stdout, stderr } = await exec(["bash", "-euo", "pipefail", "-c", script], options);
  if (code !== 0) throw new Error(`${script}\nexited with ${code}:\n${stdout}${stderr}`);
  return stdout;
}

/** The environment in which a program sees another time: `-40d`, or `@2040-01-01 00:00:00`. */
export function clockAt(time) {
  // The wrapper knows where its library is. It fails if a dead process of its ID left a semaphore.
  for (let attempt = 0; !clockAt.library; attempt++) {
    if (attempt === 10) throw new Error("faketime does not run.");
    const args = ["-m", "-f", "+0", "printenv", "LD_PRELOAD"];
    const { stdout } = new Deno.Command(findTool("faketime"), { args }).outputSync();
    clockAt.library = new TextDecoder().decode(stdout).trim();
  }
  return {
    LD_PRELOAD: clockAt.library,
    FAKETIME_DONT_FAKE_MONOTONIC: "1",
    TZ: "UTC",
    ...time && { FAKETIME: time },
  };
}
