/** How a Peppermill database is recognized: `PRAGMA application_id`, which spells "pmil". */
export const APPLICATION_ID = 0x706d696c;

/** `PRAGMA user_version`: how many migrations this release has. */
export const SCHEMA_VERSION = 1;
