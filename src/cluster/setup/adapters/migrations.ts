import first from "../../postgres/migrations/1.sql" with { type: "text" };
import second from "../../postgres/migrations/2.sql" with { type: "text" };

/** In order. One that was released never changes. */
export const MIGRATIONS = [first, second];
