/** The destination of one delivery. Its rules for what may replace what hold for every transport. @module */
import type { Destination } from "../../core/rollover/rollover.ts";
import { PeppermillError } from "../../platform/errors.ts";
import {
  type Delivery,
  type DeliveryHome,
  ownTransport,
  type Snapshot,
  type Stage,
  type StagedTokens,
  type Transport,
} from "./delivery.ts";
import { isLater, type Revision } from "./revision.ts";
import { describeTarget, missingTarget, type Target } from "./target.ts";

const ATTEMPTS = 8;

/** What a target holds. It is undefined if the target is empty. */
type Content = string | undefined;

export class TargetDestination implements Destination {
  readonly name: string;
  /** What this run has already fetched, so that it asks for nothing twice. */
  #stage?: Stage;
  #snapshot?: Snapshot;

  constructor(
    readonly transport: Transport,
    readonly target: Target,
    public generation: number,
    readonly kind: "first" | "rotation",
  ) {
    this.name = transport.name;
  }

  /** Stages the new token together with what the target holds, for a recall to put back. */
  async stage(rolloverId: string, token: string, snapshot: Snapshot): Promise<void> {
    this.#snapshot = snapshot;
    // After a restore of the database, the target may be ahead of it.
    this.generation = Math.max(this.generation, snapshot.revision.generation + 1);
    this.#stage = await this.transport.stage(rolloverId, { token, previous: snapshot.content });
  }

  async read(rolloverId: string): Promise<Content> {
    return (await this.staged(rolloverId))?.token ?? await this.held();
  }

  async staged(rolloverId: string): Promise<StagedTokens | undefined> {
    return (await this.#find(rolloverId))?.staged;
  }

  /** What the target holds now. */
  async held(): Promise<Content> {
    return (this.#snapshot = await this.transport.snapshot(this.target))?.content;
  }

  async publish(rolloverId: string): Promise<void> {
    const staged = await this.staged(rolloverId);
    const revision = this.#revision("publish");
    await this.#write(revision, (snapshot) => {
      if (!snapshot) throw missingTarget(this.target);
      if (isLater(snapshot.revision, revision)) {
        throw this.#conflict("has moved on to a later generation");
      }
      // With no stage, `read` has found the token in the target.
      if (!staged) return snapshot.content;
      if ([undefined, staged.previous, staged.token].includes(snapshot.content)) {
        return staged.token;
      }
      throw this.#conflict("holds neither the old token nor the new one");
    });
    await this.restart("publish");
    // A stage that has no old token for a recall to put back is of no more use.
    if (staged && (this.kind === "first" || !staged.previous)) await this.discard(rolloverId);
  }

  /** Bars any later `publish`, and leaves the target with what `choose` gives, which it returns. */
  async recall(choose: (held: Content) => Content): Promise<Content> {
    const written = await this.#write(this.#revision("recall"), (seen) => choose(seen?.content));
    if (written) await this.restart("recall");
    return written?.content;
  }

  /** Restarts the Worker for this step, once, if its target asks for that. */
  async restart(step: Revision["step"]): Promise<void> {
    await this.transport.restart?.(this.target, this.#revision(step));
  }

  async discard(rolloverId: string): Promise<void> {
    await (await this.#find(rolloverId))?.remove();
    this.#stage = undefined;
  }

  #revision(step: Revision["step"]): Revision {
    return { generation: this.generation, step };
  }

  /** A compare-and-swap. It gives nothing if the target is missing, or has a later revision. */
  async #write(
    revision: Revision,
    choose: (snapshot: Snapshot | undefined) => Content,
  ): Promise<{ content: Content } | undefined> {
    for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
      const snapshot = this.#snapshot ?? await this.transport.snapshot(this.target);
      this.#snapshot = undefined;
      const content = choose(snapshot);
      if (!snapshot || isLater(snapshot.revision, revision)) return undefined;
      const isDone = snapshot.content === content && !isLater(revision, snapshot.revision);
      if (isDone || await snapshot.replace(content, revision)) return { content };
    }
    throw this.#conflict("keeps changing");
  }

  async #find(rolloverId: string): Promise<Stage | undefined> {
    return this.#stage ??= await this.transport.find(rolloverId);
  }

  #conflict(problem: string): PeppermillError {
    return new PeppermillError(
      "conflict",
      `${describeTarget(this.target)} ${problem}, and was left alone.`,
      "See `peppermill-deliver status`. `peppermill-deliver abort` gives a delivery up.",
    );
  }
}

export function destinationOf(home: DeliveryHome, delivery: Delivery): TargetDestination {
  const transport = ownTransport(home, delivery);
  const kind = delivery.predecessorId ? "rotation" : "first";
  if (transport) {
    return new TargetDestination(transport, delivery.target, delivery.generation, kind);
  }
  throw new PeppermillError(
    "wrong_state",
    `Delivery ${delivery.rolloverId} goes through ${delivery.destination}, which is not here.`,
    "Run the command where its stages are. If those are gone, run " +
      `\`peppermill credential revoke ${delivery.credentialId}\`, and then abort it here.`,
  );
}
