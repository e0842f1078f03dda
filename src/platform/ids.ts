const BASE62 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const random = new Uint8Array(64);

/** `value` in exactly `width` digits, most significant first. */
export function base62(value: number, width: number): string {
  let text = "";
  for (let rest = value; text.length < width; rest = Math.floor(rest / 62)) {
    text = BASE62[rest % 62] + text;
  }
  return text;
}

/** Uniformly random base62 text. */
export function randomText(length: number): string {
  const codes: number[] = [];
  while (codes.length < length) {
    crypto.getRandomValues(random);
    for (let i = 0; i < random.length && codes.length < length; i++) {
      // Bytes from 4 × 62 up would favour the first digits.
      if (random[i] < 248) codes.push(BASE62.charCodeAt(random[i] % 62));
    }
  }
  random.fill(0);
  return String.fromCharCode(...codes);
}

/** 16 digits that sort by time, so that bulk inserts land on neighbouring pages. Not a secret. */
export function newId(): string {
  return idsBefore(Date.now()) + randomText(9);
}

/** Every ID that was made before `at` sorts before this. */
export function idsBefore(at: number): string {
  return base62(Math.max(at, 0), 7);
}
