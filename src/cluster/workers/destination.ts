/** The courier of one delivery: what may replace what, the same for every transport. @module */
import type { Destination } from "../../core/rollover/rollover.ts";
import { PeppermillError } from "../../platform/errors.ts";
import type { Sight, Stage, StagedTokens, Transport } from "./delivery.ts";
import { describeTarget, type Target } from "./target.ts";

const ATTEMPTS = 8;

export class TargetDestination implements Destination {
  readonly name: string;
  /** What this run has already fetched, so that it asks for nothing twice. */
  #stage?: Stage;
  #sight?: Sight;

  /** For a new delivery, `generation` is the least, and `prepare` judges what the target holds. */
  constructor(
    readonly transport: Transport,
    readonly target: Target,
    public generation: number,
    readonly isRotation: boolean,
    readonly prepare?: (sight: Sight) => Promise<void>,
  ) {
    this.name = transport.name;
  }

  async stage(rolloverId: string, token: string): Promise<void> {
    const sight = this.#sight = await this.transport.look(this.target) ?? this.#missing();
    await this.prepare?.(sight);
    // This restarts nothing. It finds a Deployment that is out of reach before the target is fixed.
    if (!this.isRotation) await this.transport.roll?.(this.target, 0);
    // After a restore of the database, the target may be ahead of it.
    this.generation = Math.max(this.generation, Math.floor(sight.generation) + 1);
    this.#stage = await this.transport.stage(rolloverId, { token, previous: sight.content });
  }

  async read(rolloverId: string): Promise<string | undefined> {
    return (await this.staged(rolloverId))?.token ?? await this.held();
  }

  async staged(rolloverId: string): Promise<StagedTokens | undefined> {
    return (await this.#find(rolloverId))?.staged;
  }

  /** What the target holds now. */
  async held(): Promise<string | undefined> {
    return (this.#sight = await this.transport.look(this.target))?.content;
  }

  async publish(rolloverId: string): Promise<void> {
    const staged = await this.staged(rolloverId);
    await this.#change(this.generation, (sight = this.#missing()) => {
      const { content, generation } = sight;
      if (generation > this.generation) throw this.#conflict("has moved on to a later generation");
      // With no stage, `read` has found the token in the target.
      if (!staged) return content;
      if ([undefined, staged.previous, staged.token].includes(content)) return staged.token;
      throw this.#conflict("holds neither the old token nor the new one");
    });
    await this.transport.roll?.(this.target, this.generation);
    // There is nothing to put back, so the stage has done its work.
    if (staged && !(this.isRotation && staged.previous)) await this.discard(rolloverId);
  }

  /** Bars any later `publish`, and leaves the target with what `choose` gives, which it returns. */
  async recall(
    choose: (held: string | undefined) => string | undefined,
  ): Promise<string | undefined> {
    const generation = this.generation + 0.5;
    let chosen: string | undefined;
    if (!await this.#change(generation, (sight) => chosen = choose(sight?.content))) {
      return undefined;
    }
    await this.transport.roll?.(this.target, generation);
    return chosen;
  }

  async discard(rolloverId: string): Promise<void> {
    await (await this.#find(rolloverId))?.remove();
    this.#stage = undefined;
  }

  /** A compare-and-swap, fenced by the generation. False if there is no target, or it is further on. */
  async #change(generation: number, next: (sight?: Sight) => string | undefined): Promise<boolean> {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const sight = this.#sight ?? await this.transport.look(this.target);
      this.#sight = undefined;
      const content = next(sight);
      if (!sight || sight.generation > generation) return false;
      if (sight.content === content && sight.generation === generation) return true;
      if (await sight.replace(content, generation)) return true;
    }
    throw this.#conflict("keeps changing");
  }

  async #find(rolloverId: string): Promise<Stage | undefined> {
    return this.#stage ??= await this.transport.find(rolloverId);
  }

  #missing(): never {
    const { target } = this;
    throw new PeppermillError(
      "target_unavailable",
      `The ${"file" in target ? "folder" : "Secret"} of ${describeTarget(target)} does not exist.`,
      "file" in target
        ? "Make the folder."
        : `Run \`kubectl -n ${target.namespace} create secret generic ${target.secret}\`.`,
    );
  }

  #conflict(problem: string): PeppermillError {
    return new PeppermillError(
      "conflict",
      `${describeTarget(this.target)} ${problem}, and was left alone.`,
      "See `peppermill-deliver status`. `peppermill-deliver abort` gives a delivery up.",
    );
  }
}
