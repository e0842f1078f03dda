export const OLDEST_SERVER = 18;

/** The checksum of each migration. A test holds them to the SQL, so none changes unnoticed. */
export const HISTORY = [
  "01fbea9070399a5f42cf6a71dca1731a73543b3a35e1f9e18eece400c7d7111b",
];
