// One home through a random sequence of steps, compared with the model after each.
import assert from "node:assert/strict";
import { existsSync, readdirSync } from "node:fs";
import { Model } from "./model.ts";
import { GENTLE, STEPS } from "./steps.ts";

/** Mulberry32. */
function randomFrom(seed) {
  return () => {
    seed = seed + 0x6d2b79f5 | 0;
    let mixed = Math.imul(seed ^ seed >>> 15, 1 | seed);
    mixed = mixed + Math.imul(mixed ^ mixed >>> 7, 61 | mixed) ^ mixed;
    return ((mixed ^ mixed >>> 14) >>> 0) / 2 ** 32;
  };
}

const DECK = Object.entries(STEPS).flatMap(([name, { weight }]) => Array(weight).fill(name));
const namesIn = (folder) => existsSync(folder) ? readdirSync(folder) : [];

export class Story {
  model = new Model();
  log = [];
  backups = [];
  rollovers = [];
  keys = [];
  /** Whether the journal of endings may be behind through no fault of the product's. */
  journalDisturbed = false;
  #holders = new Map();
  #mutations = 0;

  /** `place` runs the programs: as executables, or in this process. */
  constructor(place, seed) {
    Object.assign(this, { place, seed, random: randomFrom(Math.imul(seed, 0x9e3779b1)) });
  }

  chance = (odds) => this.random() < odds;
  pick = (list) => list[Math.floor(this.random() * list.length)];
  recent = (list) => this.pick(list.slice(this.chance(0.8) ? -6 : 0));
  path = (name) => `${this.place.dir}/${name}`;

  /** Gives `{ code, result, error }`. No command may fail for a fault of its own. */
  async run(line, options) {
    const outcome = await this.place.run(line.split(" "), options);
    this.log.push(
      `  ${line} → ${outcome.killed ? "killed" : outcome.error?.message ?? outcome.code}`,
    );
    if (!outcome.killed) {
      const errors = [outcome.error, ...outcome.result?.failed ?? []];
      assert.ok(errors.every((error) => error?.code !== "internal"), JSON.stringify(errors));
      assert.doesNotMatch(JSON.stringify(errors), /database failed|PostgreSQL refused/);
    }
    return outcome;
  }

  /** Gives its result if it succeeds. Now and then it is killed and run again, or just replayed. */
  async change(line, { stdin, must } = {}) {
    line += ` --mutation m${++this.#mutations}`;
    if (this.chance(0.1)) await this.run(line, { stdin, kill: this.random() });
    const { code, result, error } = await this.run(line, { stdin });
    assert.ok(code === 0 || !must, `It had to succeed: ${error?.message}`);
    if (code === 0 && this.chance(0.05)) {
      const again = await this.run(line, { stdin });
      assert.doesNotMatch(JSON.stringify(again.result ?? ""), /"created"|pmill_/);
    }
    return code === 0 ? result : undefined;
  }

  /** Adds a token to the model when a holder first gets it. */
  async learn(text, lookupId) {
    let token = this.model.tokens.find((one) => one.text === text);
    if (token && !lookupId) return token;
    const id = lookupId
      ? `(SELECT credential_id FROM locators WHERE locator = '${lookupId}')`
      : `'${text.slice(6, 22)}'`;
    const [row] = await this.place.rows(`SELECT * FROM credentials WHERE credential_id = ${id}`);
    if (!token) this.model.tokens.push(token = { text, row: lookupId ?? row.digest });
    return Object.assign(token, {
      id: row.credential_id,
      subject: row.subject,
      pepper: row.key_id,
      notBefore: +row.not_before,
      expiresAt: +row.expires_at,
      holder: this.holderOf(row.credential_id),
      lost: false,
    });
  }

  /** A token whose one showing was lost to a kill cannot be tried, and Peppermill must still count on it. */
  async learnShown({ token, credentialId, version }) {
    const learnt = await this.learn(token ?? `pmill_${credentialId}_${version}_${this.#mutations}`);
    return Object.assign(learnt, { unseen: !token });
  }

  holderOf(id) {
    return this.#holders.has(id) ? this.holderOf(this.#holders.get(id)) : id;
  }

  /** The token in each Worker's file. */
  workers = new Map();

  /** Sees which rollovers have closed, which tokens have arrived, and which peppers are there. */
  async observe() {
    const { model, place } = this;
    this.rollovers = await place.rows(
      "SELECT handover_id, subject, state, courier, credential_id, predecessor_id, closed_at FROM handovers ORDER BY subject, predecessor_id IS NULL, created_at",
    );
    this.rollovers.sort((a, b) => this.#rank(a) - this.#rank(b));
    for (const { state, credential_id: id, predecessor_id: old } of this.rollovers) {
      if (old) this.#holders.set(id, old);
      const ended = state === "completed" ? old : state === "aborted" && id;
      if (ended && !model.revoked.has(ended)) model.revoke(ended);
    }
    for (const name of namesIn(this.path("outbox")).filter((name) => name.endsWith(".token"))) {
      await this.learn(Deno.readTextFileSync(this.path(`outbox/${name}`)));
    }
    this.workers.clear();
    for (const name of namesIn(this.path("workers")).filter((name) => !name.startsWith("."))) {
      this.workers.set(
        `worker:${name}`,
        await this.learn(Deno.readTextFileSync(this.path(`workers/${name}`))),
      );
    }
    this.keys = await place.rows("SELECT key_id, state FROM keys ORDER BY generation NULLS LAST");
    model.peppers = new Set(namesIn(this.path("keyring")).map((name) => name.split(".")[0]));
    model.lacksPepper = this.keys.some(({ key_id, state }) =>
      ["active", "retired"].includes(state) && !model.peppers.has(key_id)
    );
  }

  #ranks = new Map();
  #rank({ handover_id: id }) {
    return this.#ranks.getOrInsert(id, this.#ranks.size);
  }

  async compare() {
    const tokens = this.model.tokens.filter(({ unseen }) => !unseen);
    const statuses = await this.place.statuses(tokens.map(({ text }) => text));
    tokens.forEach((token, i) => {
      if (this.model.verdicts(token).includes(statuses[i])) return;
      const { text: _, ...known } = token;
      assert.fail(
        `${statuses[i]}, not ${this.model.verdicts(token)}, for ${JSON.stringify(known)}`,
      );
    });
    return tokens.length;
  }

  /** Everybody who has a token that works. A Worker has only the one in its file. */
  #served() {
    const held = this.model.tokens.filter(({ subject }) => !subject.startsWith("worker:"));
    return new Set([
      ...held.filter((token) => this.model.works(token)).map(({ id }) => this.holderOf(id)),
      ...[...this.workers].filter(([, token]) => this.model.works(token)).map(([name]) => name),
    ]);
  }

  /** Takes up to `length` steps, and counts them in `tally`. */
  async tell(length, tally) {
    try {
      await this.change("init", { must: true });
      await this.observe();
      for (let taken = 0; taken < length && !this.over;) {
        const name = this.pick(DECK);
        const [served, logged] = [this.#served(), this.log.push(name)];
        const outcome = await STEPS[name].take(this);
        // It did not apply here.
        if (outcome === undefined && this.log.length === logged) {
          this.log.pop();
          continue;
        }
        taken++;
        tally.steps[this.place.store]++;
        if (outcome) tally.succeeded[name] = (tally.succeeded[name] ?? 0) + 1;
        if (this.over) break;
        await this.observe();
        tally.verdicts += await this.compare();
        const lockedOut = GENTLE.has(name) ? [...served.difference(this.#served())] : [];
        assert.deepEqual(lockedOut, [], "These holders have lost their last working token.");
      }
    } catch (cause) {
      throw new Error(`Story ${this.seed}:\n${this.log.slice(-60).join("\n")}\n${cause.message}`, {
        cause,
      });
    }
  }
}
