import { MINUTE, SECOND } from "../../platform/time.ts";

/** One user's requests for one operation in one project. */
export interface Window {
  openedAt: number;
  /** A digest of each request that was admitted. */
  admitted: string[];
}

export type Charge = { window: Window } | { retryAfter: number };

/** Gives the window with this request in it, or the seconds until there is room. A replay is free. */
export function charge(window: Window, request: string, limit: number, now: number): Charge {
  const left = window.openedAt + MINUTE - now;
  // A window that ends far in the future was opened before the clock was set back.
  if (left <= 0 || left > 2 * MINUTE) return { window: { openedAt: now, admitted: [request] } };
  if (window.admitted.includes(request)) return { window };
  if (window.admitted.length >= limit) return { retryAfter: Math.ceil(left / SECOND) };
  return { window: { ...window, admitted: [...window.admitted, request] } };
}
