import first from "./migrations/1.sql" with { type: "text" };
import second from "./migrations/2.sql" with { type: "text" };

/** In order. One that was released never changes. */
export const MIGRATIONS = [first, second];
