// A story through the built executables, with a real gate, real kills and faketime.
import { findTool } from "../../scripts/lib/tools.ts";
import { PROGRAMS } from "../kit/cluster.ts";
import { openSession } from "../kit/workers.ts";
import { build, Home } from "../kit/home.ts";
import { clockAt, exec } from "../kit/process.ts";
import { offset, outcomeOf, Place } from "./place.ts";

export class Executables extends Place {
  #home;
  #gate;

  constructor(server) {
    super(server);
    const bin = build(server && { postgres: { hosts: [server.address] } });
    this.#home = new Home({ dir: this.dir, bin });
  }

  async becomeCluster() {
    await this.#gate?.stop();
    this.#gate = undefined;
    this.#home.programs = PROGRAMS;
    await super.becomeCluster();
  }

  /** `kill`, from 0 to 1, says how far into its work the program dies. */
  async run(words, { stdin, kill, raw } = {}) {
    const [call, most] = this.store === "edge" || kill > 0.6
      ? ["fsync", 8]
      : ["sendto,write,writev", 90];
    const nth = 1 + Math.floor(kill * 1000) % most;
    const strike = kill === undefined
      ? []
      : [findTool("strace"), "-o", "/dev/null", "-e", `inject=${call}:signal=KILL:when=${nth}`];
    // On a cluster it is the server's clock that counts.
    const clock = this.store === "edge" ? Object.entries(clockAt(offset(this.days))) : [];
    const env = ["env", ...clock.map((pair) => pair.join("="))];
    const argv = [...strike, ...env, ...this.#home.argv([...words, "--json"])];
    const { code, signal, bytes, stderr } = await exec(argv, { cwd: this.dir, stdin });
    return signal ? { killed: true } : outcomeOf(code, bytes, stderr, raw);
  }

  setClock(days) {
    super.setClock(days);
    this.#gate?.setClock?.(offset(days));
  }

  async #runningGate() {
    return this.#gate ??=
      await (this.store === "edge"
        ? this.#home.gateWithClock(offset(this.days))
        : this.#home.gate());
  }

  async statuses(tokens) {
    return (await this.#runningGate()).statuses(...tokens);
  }

  async openSession(token) {
    return (await openSession(await this.#runningGate(), token)).status;
  }

  async close() {
    await this.#gate?.stop();
    await super.close();
  }
}
