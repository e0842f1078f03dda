const BASE62 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";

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
  let text = "";
  while (text.length < length) {
    for (const byte of crypto.getRandomValues(new Uint8Array(length + 8))) {
      // Bytes from 4 × 62 up would favour the first digits.
      if (byte < 248 && text.length < length) text += BASE62[byte % 62];
    }
  }
  return text;
}

/** 16 digits that sort by time, so that bulk inserts land on neighbouring pages. Not a secret. */
export function newId(): string {
  return base62(Date.now(), 7) + randomText(9);
}
