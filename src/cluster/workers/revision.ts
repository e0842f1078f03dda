/** The order of the writes to a target, by which a slow process knows that it is too late. @module */

/** A delivery writes its target at most twice: its recall comes after its publication. */
export interface Revision {
  generation: number;
  step: "publish" | "recall";
}

export const NEVER_WRITTEN: Revision = { generation: 0, step: "publish" };

/** A revision is stored as one number: 3 for generation 3's publication, and 3.5 for its recall. */
export function numberOf({ generation, step }: Revision): number {
  return step === "recall" ? generation + 0.5 : generation;
}

export function parseRevision(stored: string | undefined): Revision {
  const number = Number(stored) || 0;
  return { generation: Math.floor(number), step: Number.isInteger(number) ? "publish" : "recall" };
}

export function isLater(one: Revision, other: Revision): boolean {
  return numberOf(one) > numberOf(other);
}
