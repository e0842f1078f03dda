export const OLDEST_SERVER = 18;

/** The checksum of each migration. A test holds them to the SQL, so none changes unnoticed. */
export const HISTORY = [
  "b0a6d96ac72b497a03ff39c9834486b1a24607d36d8a411fc4cb9e02fa98e5c7",
];
