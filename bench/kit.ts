/** What the benchmarks share: homes, servers, wrk and the report. @module */
import { dirname } from "node:path";
import { buildScripts } from "../scripts/lib/scripts.ts";
import { capture, ROOT } from "../scripts/lib/task.ts";
import { requireTool } from "../scripts/lib/tools.ts";
import { parseSite } from "../src/site/schema.ts";

/** On the checkout's disk, because a temporary folder may be in memory. */
export const WORK = `${ROOT}/dist/bench`;
export const BIN = `${WORK}/bin`;

export async function prepare(keep: boolean): Promise<void> {
  if (!keep) await shell(`rm -rf '${WORK}'`);
  buildScripts(BIN, parseSite({ gate: { listen: "127.0.0.1:0" } }));
  Deno.env.set("PATH", `${BIN}:${dirname(Deno.execPath())}:${Deno.env.get("PATH")}`);
}

export function shell(script: string, cwd?: string): Promise<string> {
  return capture("bash", ["-euc", script], { cwd });
}

export async function emptyHome(name: string): Promise<string> {
  await shell(`rm -rf '${name}'; mkdir '${name}'; cd '${name}'; peppermill init`, WORK);
  return `${WORK}/${name}`;
}

/** A shell line that prints requests for credentials, each with a subject of its own. */
export function requests(from: number, to: number, more = ""): string {
  return `seq ${from} ${to} | sed 's|.*|{"subject":"user:&","scopes":["read","write"]${more}}|'`;
}

export async function homeWith(size: number, { rate = false } = {}): Promise<string> {
  const name = `home-${size}${rate ? "-rate" : ""}`;
  if (await Deno.stat(`${WORK}/${name}/tokens`).catch(() => null)) return `${WORK}/${name}`;
  await fill(await emptyHome(name), "peppermill", size, rate);
  return `${WORK}/${name}`;
}

/** Issues credentials over two keys, and leaves their tokens shuffled in `tokens`. */
export async function fill(home: string, program: string, size: number, rate: boolean) {
  const issue = (from: number, to: number) =>
    `${
      requests(from, to, rate ? ',"rate":"1000000/m"' : "")
    } | ${program} credential issue --batch`;
  await shell(
    `{ ${issue(1, size / 2)}; ${program} key rotate >/dev/null; ${issue(size / 2 + 1, size)}; } |
      grep -o 'pmill_[^"]*' | shuf > partial; test $(wc -l < partial) = ${size}; mv partial tokens`,
    home,
  );
}

export interface Server extends AsyncDisposable {
  url: string;
  /** Anonymous resident memory, in MiB. */
  memory(): number;
}

/** Starts a server on the first core, and waits until it prints its URL. */
export async function serve(
  argv: string[],
  options: Deno.CommandOptions = {},
  ready = /Listening on (\S+)\n/,
): Promise<Server> {
  const child = new Deno.Command("taskset", {
    args: ["-c", "0", ...argv],
    stdout: "piped",
    stderr: "null",
    ...options,
  }).spawn();
  const { promise, resolve, reject } = Promise.withResolvers<string>();
  let output = "";
  child.stdout.pipeThrough(new TextDecoderStream()).pipeTo(
    new WritableStream({
      write(text) {
        const url = ready.exec(output += text)?.[1];
        if (url) resolve(url);
      },
      close: () => reject(new Error(`${argv[0]} ended: ${output}`)),
    }),
  );
  return {
    url: await promise,
    memory: () =>
      +/RssAnon:\s*(\d+)/.exec(Deno.readTextFileSync(`/proc/${child.pid}/status`))![1] / 1024,
    async [Symbol.asyncDispose]() {
      child.kill();
      await child.status;
    },
  };
}

export function serveFloor(...args: string[]): Promise<Server> {
  return serve([
    Deno.execPath(),
    "run",
    ...args.length > 0
      ? ["-A", `--config=${ROOT}/deno.json`]
      : ["--no-config", "--allow-net=127.0.0.1"],
    `${ROOT}/bench/floor.js`,
    ...args,
  ]);
}

export interface Load {
  url: string;
  tokens: string;
  connections?: number;
  seconds?: number;
  /** Every answer must be a refusal. Otherwise none may be. */
  refused?: boolean;
  /** A form, to be posted. */
  body?: string;
}

/** Runs wrk on the second core, with the database beside the tokens read into the page cache. */
export async function load(
  { url, tokens, connections = 64, seconds = 2, refused, body }: Load,
): Promise<{ rate: number; p99: number }> {
  await shell(`cat state/*.db &>/dev/null || true`, dirname(tokens));
  const wrk = [
    requireTool("wrk"),
    "-t1",
    `-c${connections}`,
    `-d${seconds}s`,
    "--timeout",
    "10s",
    "-s",
    `${ROOT}/bench/tokens.lua`,
  ];
  const output = await capture("taskset", [
    "-c",
    "1",
    ...wrk,
    url,
    "--",
    tokens,
    ...body ? [body] : [],
  ]);
  const result = JSON.parse(output.trim().split("\n").at(-1)!);
  if (result.broken > 0 || result.refused !== (refused ? result.requests : 0)) {
    throw new Error(`Wrong answers from ${url}:\n${output}`);
  }
  return { rate: result.requests / result.micros * 1e6, p99: result.p99 / 1000 };
}

export const ROUNDS = 5;

export function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

/** Takes turns between the loads, so that a noisy moment falls on each alike. Gives medians. */
export async function compare(...loads: Load[]): Promise<{ rate: number; p99: number }[]> {
  for (const one of loads) await load(one);
  const results = loads.map(() => [] as { rate: number; p99: number }[]);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [i, one] of loads.entries()) results[i].push(await load(one));
  }
  return results.map((runs) => ({
    rate: median(runs.map((r) => r.rate)),
    p99: median(runs.map((r) => r.p99)),
  }));
}

/** A target on the ratio to the reference, or on the difference from it. */
export type Target = { least: number } | { most: number } | { mostOver: number };

/** Prints one row of a Markdown table. */
export function report(
  name: string,
  unit: string,
  ours: number,
  reference: number,
  target?: Target,
): void {
  const show = (value: number) =>
    `${value.toLocaleString("en", { maximumSignificantDigits: 3 })} ${unit}`;
  const over = target ? "mostOver" in target : unit === "MiB";
  const figure = over ? ours - reference : ours / reference;
  const result = over
    ? `${figure < 0 ? "" : "+"}${figure.toFixed(1)} ${unit}`
    : `${figure.toFixed(figure < 10 ? 2 : 0)} ×`;
  const [bound] = Object.values(target ?? {});
  const least = target && "least" in target;
  const met = least ? figure >= bound : figure <= bound;
  const goal = target
    ? `${least ? "≥" : "≤"} ${over ? "+" : ""}${bound}${met ? "" : ", **missed**"}`
    : "";
  console.log(`| ${name} | ${show(ours)} | ${show(reference)} | ${result} | ${goal} |`);
}

/** Takes turns between the measurements. Gives the median of each. */
export async function inTurns(
  ...trials: ((round: number) => Promise<number>)[]
): Promise<number[]> {
  const results = trials.map(() => [] as number[]);
  for (let round = 0; round < 2 * ROUNDS - 1; round++) {
    for (const [i, trial] of trials.entries()) results[i].push(await trial(round));
  }
  return results.map(median);
}

/** The wall time in ms, and the peak resident memory in MiB, of a shell line's one command. */
export async function measure(
  line: string,
  cwd: string,
  runs = 1,
  before = "true",
): Promise<{ time: number; memory: number }> {
  const output = await shell(
    `for i in $(seq ${runs}); do
      ${before}
      start=$EPOCHREALTIME; /usr/bin/time -o peak -f %M ${line} >/dev/null
      echo $start $EPOCHREALTIME $(tail -1 peak)
    done`,
    cwd,
  );
  const rows = output.trim().split("\n").map((row) => row.split(" ").map(Number));
  return {
    time: median(rows.map(([start, end]) => (end - start) * 1000)),
    memory: median(rows.map(([, , peak]) => peak / 1024)),
  };
}
