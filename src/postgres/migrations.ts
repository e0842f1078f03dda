import first from "./migrations/1.sql" with { type: "text" };

/** In order. One that was released never changes. */
export const MIGRATIONS = [first];
