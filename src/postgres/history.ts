export const OLDEST_SERVER = 18;

/** The checksum of each migration. A test holds them to the SQL, so none changes unnoticed. */
export const HISTORY = [
  "5a26b52e75218bbfb758e67edc817d7f269f8fd84972949fd972301d56fed946",
];
