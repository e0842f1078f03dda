import { MINUTE, SECOND } from "../../platform/time.ts";

/** One user's requests for one operation in one project. */
export interface Window {
  openedAt: number;
  /** A digest of each request that was admitted. */
  admitted: string[];
}

/** The window with this request in it, or the seconds until there is room. A replay is free. */
export function charge(
  window: Window,
  request: string,
  limit: number,
  now: number,
): Window | number {
  const left = window.openedAt + MINUTE - now;
  if (left <= 0 || left > 2 * MINUTE) return { openedAt: now, admitted: [request] };
  if (window.admitted.includes(request)) return window;
  if (window.admitted.length >= limit) return Math.ceil(left / SECOND);
  return { ...window, admitted: [...window.admitted, request] };
}
