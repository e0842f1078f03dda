// Faults from outside the product: strace strikes at a system call, and loop devices lose power.
import assert from "node:assert/strict";
import { findTool } from "../../scripts/lib/tools.ts";
import { Home } from "../kit/home.ts";
import { scratch, sh } from "../kit/process.ts";
import { checkAfter, copyOf } from "./scenarios.ts";

export const FOLDERS = ["keyring", "backup", "state", "outbox"];

export const CHANGES =
  "/^(write|pwrite64|ftruncate|fsync|fdatasync|link|linkat|rename.*|unlink.*|mkdir.*)$";
const SYNCS = "fsync,fdatasync";

/** Runs the story's command under strace. Returns its outcome and its calls, with their paths. */
export async function traced(home, story, calls, ...options) {
  const log = `${scratch()}/trace`;
  const run = await home.run(`${story.line} --json`, story.stdin, [
    // A cache of its own: in a shared one, the runtime's calls depend on what else is running.
    ...["env", `DENO_DIR=${story.cache ??= scratch()}`],
    findTool("strace"),
    "-o",
    log,
    "-y",
    "-s0",
    "-e",
    `trace=${calls}`,
    ...options,
  ]);
  const counts = {};
  const trace = Deno.readTextFileSync(log).split("\n").filter((line) => /^\w+\(/.test(line)).map(
    (line) => {
      const [call] = /^\w+/.exec(line);
      const text = line.replaceAll(`${home.dir}/`, "");
      const inHome = new RegExp(`[<"](${FOLDERS.join("|")})[/>"]`).test(text);
      return { call, nth: counts[call] = (counts[call] ?? 0) + 1, text, inHome };
    },
  );
  return { ...run, trace };
}

/** Each call that the command makes on the home when nothing goes wrong. */
async function pointsOf(story, calls, prepare = () => copyOf(story)) {
  await traced(await prepare(), story, calls);
  const { code, stderr, trace } = await traced(await prepare(), story, calls);
  assert.equal(code, 0, stderr);
  return trace.filter(({ inHome }) => inHome).map(({ call, text }, i, all) => ({
    call,
    target: text.split(",")[0],
    // Counted among the calls on the home, because the runtime's own come and go.
    index: all.slice(0, i).filter((other) => other.call === call).length,
    nth: all[i].nth,
  }));
}

/** Strikes at exactly this point. If the runtime's own calls shifted the count, it aims again. */
async function strike(story, { call, index, nth }, fault, prepare) {
  for (let attempt = 0; attempt < 8; attempt++) {
    const home = await prepare();
    const run = await traced(home, story, call, "-e", `inject=${call}:${fault}:when=${nth}`);
    const hit = run.trace[nth - 1];
    if (
      hit?.inHome && run.trace.slice(0, nth - 1).filter(({ inHome }) => inHome).length === index
    ) {
      assert.match(hit.text, /INJECTED|= \?$/);
      return { home, run, place: hit.text };
    }
    nth = (await traced(await prepare(), story, call)).trace.filter(({ inHome }) =>
      inHome
    )[index].nth;
  }
  throw new Error(`Could not strike ${call} number ${index + 1}.`);
}

async function explained(place, check) {
  try {
    await check();
  } catch (cause) {
    throw new Error(`After a fault at ${place}: ${cause.message}`, { cause });
  }
}

function emptied(home) {
  for (const name of home.list().filter((name) => name !== "usage")) {
    Deno.removeSync(home.path(name), { recursive: true });
  }
  return home;
}

/** SQLite writes each page by itself. Of such a run, this keeps the first two and the last two. */
function thinned(points) {
  const isInRun = (target, i) =>
    [i - 2, i - 1, i + 1, i + 2].every((j) => points[j]?.target === target);
  return points.filter(({ call, target }, i) => call !== "pwrite64" || !isInRun(target, i));
}

/** Strikes the calls that change the home, each in a fresh copy. Returns how many there were. */
export async function sweep(story, fault) {
  const all = await pointsOf(story, CHANGES);
  const points = Deno.env.get("PEPPERMILL_TEST_EVERY_PAGE") ? all : thinned(all);
  assert.ok(points.some(({ call }) => call === "fsync"));
  // The gate outlives these faults, and opens each copy anew. After a power cut a new one starts.
  const home = await copyOf(story);
  if (story.noDatabase) await home.ok(story.line, story.stdin);
  await using gate = story.empty ? null : await home.gate();
  for (const point of points) {
    const { run, place } = await strike(story, point, fault, () => copyOf(story, emptied(home)));
    await explained(place, () => checkAfter(home, story, run, gate));
  }
  return points.length;
}

/**
 * Each folder on an ext4 of its own, so that syncing one saves nothing of another. Nothing reaches
 * an image unless it is synced, so a copy of the images is what a power cut would leave.
 */
class Disks {
  #mounted = [];

  static async holding(story) {
    const images = scratch();
    await sh(
      `for d in ${
        FOLDERS.join(" ")
      }; do mkfs.ext4 -q -b 1024 -m 0 -E lazy_itable_init=0,lazy_journal_init=0 ${images}/$d 3M; done`,
    );
    await using disks = new Disks();
    const home = await disks.mount(images, story, false);
    await home.sh(`rmdir */lost+found; chmod 700 *`);
    await copyOf(story, home);
    return images;
  }

  async mount(images, story, copy = true) {
    const home = new Home({ bin: story.template.bin });
    home.images = copy ? scratch() : images;
    this.#mounted.push({ home, copy });
    await home.sh(`${copy ? `cp ${images}/* ${home.images}` : ""}
      for d in ${
      FOLDERS.join(" ")
    }; do mkdir $d; mount -o loop,commit=600,noauto_da_alloc ${home.images}/$d $d; done`);
    return home;
  }

  async [Symbol.asyncDispose]() {
    for (const { home, copy } of this.#mounted) {
      await home.sh(`umount ${FOLDERS.join(" ")}; ${copy ? `rm -r ${home.images}` : ""}`);
    }
  }
}

/** Cuts the power just before each sync, and once after the command has reported. */
export async function cutPower(story) {
  const images = await Disks.holding(story);
  let points;
  {
    await using disks = new Disks();
    points = await pointsOf(story, SYNCS, () => disks.mount(images, story));
  }
  for (const point of [...points, null]) {
    await using disks = new Disks();
    const prepare = () => disks.mount(images, story);
    let cut;
    if (point) cut = await strike(story, point, "signal=KILL", prepare);
    else {
      const home = await prepare();
      cut = { home, run: await home.run(`${story.line} --json`, story.stdin), place: "the end" };
    }
    const rebooted = await disks.mount(cut.home.images, story);
    await explained(cut.place, () => checkAfter(rebooted, story, cut.run));
  }
  return points.length + 1;
}
