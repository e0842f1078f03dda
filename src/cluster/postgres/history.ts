export const OLDEST_SERVER = 18;

/** The checksum of each migration. A test compares them with the SQL, so none changes unnoticed. */
export const HISTORY = [
  "fc94964956c814b9ba1b50a98a883afd0aadcb7c995327874af4b9524f2fc4d4",
  "6c5e7c1bfa081d8de938654838a5e3d6680d30ebe7784bb84dcb2032c80e9ca8",
];
