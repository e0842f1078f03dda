export const OLDEST_SERVER = 18;

/** The checksum of each migration. A test holds them to the SQL, so none changes unnoticed. */
export const HISTORY = [
  "467657b706a4c66120147b3aa547db407e57c4ae11fbe5696d774a994109c045",
];
