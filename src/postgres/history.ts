export const OLDEST_SERVER = 18;

/** The checksum of each migration. A test holds them to the SQL, so none changes unnoticed. */
export const HISTORY = [
  "64997adc7dc6cef03ac7ec61c69ea257018e5f77514c612587c352e91c08563f",
];
